#!/bin/sh
# Written by Emerge, so that a session's `emerge` is the install and the home that its tools use.
export EMERGE_HOME=$home EMERGE_PORT=$port
exec $emerge "$$@"
