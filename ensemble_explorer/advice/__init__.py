"""Questions that take several queries, or a model of what the data supports."""
