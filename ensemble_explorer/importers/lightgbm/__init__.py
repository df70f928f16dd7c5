"""LightGBM: Boosters, estimators and their files."""
