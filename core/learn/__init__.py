"""Fitting classifiers to arrays of samples."""
