"""A model as rules: exact, pruned as in the paper, or the best short list."""
