"""A connector as one zip, in the format of Emerge 0.3."""
