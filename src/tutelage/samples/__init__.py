"""A command's images or texts, as one set of rows."""
