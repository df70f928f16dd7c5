"""Compiled loops that build derived models."""
