"""Tutelage in other people's training loops."""
