"""Near-copies and shots of one thing, which no split or fold may part."""
