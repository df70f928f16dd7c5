"""Proofs of how a model behaves, and a check of the whole model."""
