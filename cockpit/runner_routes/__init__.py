"""The routes that runners call, with their own tokens."""
