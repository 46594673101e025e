"""`wattsweep serve`: campaigns and traces in a browser."""
