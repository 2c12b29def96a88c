"""Whole tasks, from plain values to files: what an algorithm or a script calls."""
