"""The node model and its files."""
