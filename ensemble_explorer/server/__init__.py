"""Serving models to visitors: the catalogue, each visit, and safe defaults for listening."""
