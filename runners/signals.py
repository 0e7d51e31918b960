from django.dispatch import Signal

# Sent with `runner` each time that one has connected, off the event loop.
runner_connected = Signal()
# Sent with `routes` and `runners` once the direct runners on record are those of the map.
map_taken_up = Signal()
# Sent with `link` when its connection has come or gone. Receivers must not block.
link_changed = Signal()
# Sent with `link` when a call needs a runner that is offline, and that this daemon does not dial.
link_wanted = Signal()
# Sent when a kernel cannot start for the cap on them. A receiver that has ended one returns True.
room_needed = Signal()
