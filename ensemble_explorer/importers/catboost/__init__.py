"""CatBoost: models and their files."""
