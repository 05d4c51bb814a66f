"""Which samples a student meets when. Arrays in, arrays out; only torch and numpy."""
