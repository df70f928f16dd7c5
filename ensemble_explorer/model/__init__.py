"""Tree arrays, features, the segment grid, constraints and scenarios."""
