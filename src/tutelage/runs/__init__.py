"""The run folder, its typed summary, scores and statistics."""
