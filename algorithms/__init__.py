"""The Processing algorithms, and what they share."""
