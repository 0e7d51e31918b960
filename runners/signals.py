from django.dispatch import Signal

# Sent with `runner` each time that one has connected, off the event loop.
runner_connected = Signal()
# Sent with `routes` and `runners` once the direct runners on record are those of the map.
map_taken_up = Signal()
