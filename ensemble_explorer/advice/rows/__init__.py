"""Advice for a whole table: row by row, or one setting for all."""
