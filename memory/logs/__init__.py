"""Reading the logs of coding agents. Nothing here needs Django or a daemon."""
