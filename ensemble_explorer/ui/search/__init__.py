"""The search panel: its questions, limits and results."""
