"""What was asked, what was decided, and the step from the one to the other."""
