"""Reading tables and descriptions, training a default model, and the demos."""
