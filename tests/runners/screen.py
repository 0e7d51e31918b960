"""A virtual display, and an operator at its keyboard."""

import os
import subprocess
import time

import pytest

from tests.conftest import require
from tests.daemon import wait_until

# A popup takes keys only after the keyboard has been still for a moment.
_LONGER_THAN_ITS_QUIET_S = 1.0


class Screen:
    def __enter__(self):
        pytest.importorskip("tkinter")
        self._xdotool = require("xdotool")
        ours, theirs = os.pipe()
        options = ["-displayfd", str(theirs), "-screen", "0", "1024x768x24", "-noreset"]
        self._server = subprocess.Popen(
            [require("Xvfb"), *options], pass_fds=[theirs], stderr=subprocess.DEVNULL
        )
        os.close(theirs)
        with os.fdopen(ours) as announced:
            self.display = f":{int(announced.readline())}"
        return self

    def __exit__(self, *exception):
        self._server.terminate()
        self._server.wait()

    def do(self, *words):
        command, env = [self._xdotool, *words], os.environ | {"DISPLAY": self.display}
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

    def windows(self, title=None):
        wanted = ["--name", title] if title else ["--classname", "emerge-popup"]
        return self.do("search", "--onlyvisible", *wanted).split()

    def focus(self, title=None):
        """There is no window manager to do this."""
        window = wait_until(lambda: self.windows(title))[0]
        self.do("windowfocus", window)
        return window

    def press(self, *keys, until):
        """Press the keys, and again if the window was not yet taking any."""
        self.focus()
        last = time.monotonic()

        def pressed():
            nonlocal last
            if (happened := until()) or time.monotonic() < last + _LONGER_THAN_ITS_QUIET_S:
                return happened
            self.do("key", *keys)
            last = time.monotonic()
            return False

        wait_until(pressed)

    def answer(self, call, *keys):
        self.press(*keys, until=call.done)
        return call.result()
