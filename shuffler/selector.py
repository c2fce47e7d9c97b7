"""A released import path, kept for the programs that use it. See `shuffler.api.selector`."""

from shuffler.api.selector import *  # noqa: F403
