"""A second opinion on a model's table: what the real outcomes support, and how surely."""
