"""The action queue. Importing it registers the built-in types."""

from cockpit.actions import for_agent, for_daemon  # noqa: F401
