"""The start page and its uploads."""
