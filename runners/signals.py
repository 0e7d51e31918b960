from django.dispatch import Signal

# Sent with `runner` each time that one has connected, off the event loop.
runner_connected = Signal()
