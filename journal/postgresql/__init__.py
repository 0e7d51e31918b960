"""The Django backend for `EMERGE_DATABASE_URL`."""
