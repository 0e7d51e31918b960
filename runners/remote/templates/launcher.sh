#!/bin/sh
# The Emerge runner on this machine: status, start, stop, logs, emit, uninstall.
exec ${python} ${start} "$$@"
