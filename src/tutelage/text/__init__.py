"""Texts: their tokens, near-copies, student and batches."""
