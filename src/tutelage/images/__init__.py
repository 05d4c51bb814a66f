"""Pixels: decoding, the store, augmentation and look-alikes."""
