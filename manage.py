#!/usr/bin/env python
"""Django's command line, on the home that EMERGE_HOME names."""

import sys

from django.core.management import execute_from_command_line

from emerge_site import environment
from emerge_site.home import Home
from journal.errors import EmergeError

ONLY_PRINTS = {"help", "--help", "-h", "version", "--version"}

if __name__ == "__main__":
    environment.use_our_settings()
    try:
        if sys.argv[1:] and ONLY_PRINTS.isdisjoint(sys.argv):
            Home.from_environment().prepare()
        execute_from_command_line(sys.argv)
    except EmergeError as error:
        sys.exit(f"Error: {error}")
