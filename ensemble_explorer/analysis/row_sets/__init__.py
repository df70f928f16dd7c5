"""Sets of rows, stored 64 to a word."""
