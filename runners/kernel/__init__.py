"""The program that runs users' code, under whichever interpreter their project uses.

It needs only the standard library of Python 3.9, and imports its own modules relatively.
"""
