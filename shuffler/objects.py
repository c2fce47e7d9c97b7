"""A released import path, kept for the programs that use it. See `shuffler.api.objects`."""

from shuffler.api.objects import *  # noqa: F403
