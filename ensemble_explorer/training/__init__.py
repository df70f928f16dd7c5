"""A model from a table, and the demos."""
