"""What operators do on their machines, and the patterns in it."""
