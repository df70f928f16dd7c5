"""The tab that says how far the model can be trusted."""
