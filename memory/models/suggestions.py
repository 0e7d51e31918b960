"""What discovery found, and what a person made of it."""
