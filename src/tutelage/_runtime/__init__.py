"""Files, digests, mapped rows, ranks, precision and progress."""
