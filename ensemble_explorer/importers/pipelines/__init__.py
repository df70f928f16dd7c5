"""Pipelines, as trees over the original columns."""
