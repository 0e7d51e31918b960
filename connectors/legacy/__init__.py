"""Moving in from a home of Emerge 0.3. Nothing here runs any of what it reads."""
