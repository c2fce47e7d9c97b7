"""A released import path, kept for the programs that use it. See `shuffler.api.keys`."""

from shuffler.api.keys import *  # noqa: F403
