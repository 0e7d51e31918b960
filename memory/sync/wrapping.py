"""age's scrypt, as a program: pyrage holds the GIL for the second or more that it takes.

It reads the passphrase in hex on one line and then the data, and ends with REFUSED if the
passphrase does not open them.
"""

import sys

from pyrage import DecryptError, passphrase

REFUSED = 3

if __name__ == "__main__":
    line, _, data = sys.stdin.buffer.read().partition(b"\n")
    action = passphrase.encrypt if sys.argv[1] == "wrap" else passphrase.decrypt
    try:
        sys.stdout.buffer.write(action(data, bytes.fromhex(line.decode()).decode()))
    except DecryptError:
        sys.exit(REFUSED)
