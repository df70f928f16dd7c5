"""What a model does around a point and over its data."""
