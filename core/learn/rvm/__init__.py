"""The multi-class relevance vector machine: sparse Bayesian learning on numpy and scipy."""
