"""Tells the page when a map, an explanation or a what-if may have become old."""

from shuffler.cache import changes
from shuffler.cache.state import ClusterState

_KINDS = (
    *changes.INVALIDATING,
    changes.NodeChanged,
    changes.NodeClassChanged,
    changes.PluginsAnswered,
    changes.MoveChanged,
    changes.NodePlaced,
    changes.Reviewed,
    changes.PodWatchChanged,
    changes.BinderChanged,
)


class Revision:
    def __init__(self, state: ClusterState) -> None:
        self._process = state.environment.new_id()  # A page outlasts a restart.
        self._count = 0
        state.changes.subscribe(self._changed, *_KINDS)

    def _changed(self, _: changes.Change) -> None:
        self._count += 1

    def __str__(self) -> str:
        return f"{self._process}-{self._count}"
