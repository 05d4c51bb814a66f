"""Fair comparisons: arms, paired seeds and their statistics."""
