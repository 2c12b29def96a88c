"""The trained model, the engine that evaluates it, and its file."""
