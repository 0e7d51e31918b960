"""The program that runs on another machine.

It needs only the standard library of Python 3.9 and the kernel, and imports both relatively,
because it is installed under another name.
"""
