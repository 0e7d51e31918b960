"""Installing the plugin into Claude Code, and checking that it works there."""
