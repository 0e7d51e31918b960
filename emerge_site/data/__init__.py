"""Looking after what is stored: opening it, backups and retention."""
