"""One module a command, and the preparation that they share."""
