"""Sources, manifests and splits: rows that say where an image is, and no pixels."""
