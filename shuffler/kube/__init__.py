"""The only code that talks to the API server.

It lists, watches and elects by itself, because the informer of the `kubernetes` package does not page, and
its electors trust the wall clock.
"""
