"""Measurements beside peers. Run each as `tools/run python -m benchmarks.NAME`."""
