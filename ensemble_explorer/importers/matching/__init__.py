"""Matching a table to a model: its columns, labels, scale and outcomes."""
