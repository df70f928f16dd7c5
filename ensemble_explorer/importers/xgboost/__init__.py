"""XGBoost: Boosters, estimators and their files."""
