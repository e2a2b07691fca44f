"""Prompt regression tests for pytest."""
