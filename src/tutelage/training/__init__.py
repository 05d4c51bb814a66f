"""The training loop. It sees batches and lessons, and knows nothing of teachers or images."""
