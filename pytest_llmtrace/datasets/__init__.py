"""Saved traces as figures and as rows of a data set."""
