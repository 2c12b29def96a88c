"""Accuracy statistics and sampling designs, on arrays."""
