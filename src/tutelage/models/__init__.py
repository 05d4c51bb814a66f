"""Pretrained networks as teachers and students, and the small students."""
