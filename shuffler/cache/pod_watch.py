"""Watches the pods that have no node: on the leader, and only while there is a group."""

from shuffler.api.pods import PodSummary
from shuffler.cache import changes
from shuffler.cache.pods import Pods
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.kube.pods import POD_SUMMARIES, UNBOUND
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.wire import parse_time
from shuffler.runtime.supervision import Tasks
from shuffler.runtime.timing import now

_LINGER = 0.05
_IF_FORBIDDEN = "; apply the manifests of this version, which allow that"


class PodWatch:
    """A failure here is not the state's `problem`: only reports wait for it."""

    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self._client = client
        self._term = 0  # Of the watch that is running.
        self._tasks = Tasks()
        self.run = self._tasks.run
        state.changes.subscribe(self._follow, changes.SchedulersChanged, changes.TermChanged)

    def _follow(self, _: changes.Change) -> None:
        state = self._state
        term = state.term if any(each.spec.group for each in state.schedulers.values()) else 0
        if term != self._term:
            self._term, state.pods = term, Pods()
            self._tasks.set(None, _Watch(state, self._client).run if term else None)
            state.changes.emit(changes.PodWatchChanged())


class _Watch:
    """It fills the `Pods` that the state has now, and no later one."""

    def __init__(self, state: ClusterState, client: Client) -> None:
        self._state = state
        self._pods = state.pods
        self._since: dict[str, float] = {}  # When each pending pod was created, or its last gate was lifted.
        self._reflector = Reflector(
            client,
            POD_SUMMARIES,
            Handlers[PodSummary](self._add, self._delete, self._report_health, update=self._update),
            state.settings.watch_timeout,
            field_selector=UNBOUND,
            linger=lambda: _LINGER,
            environment=state.environment,
        )
        self.run = self._reflector.run

    def _add(self, pod: PodSummary) -> None:
        """A timestamp has whole seconds, by another clock. So only a pod that a list shows is aged by it."""
        created = None if self._pods.current else parse_time(pod.created)
        self._store(pod, max((self._state.clock() - created).total_seconds(), 0) if created else 0)
        if self._pods.current:
            self._emit(changes.PodCreated(pod))

    def _update(self, _: PodSummary, pod: PodSummary) -> None:
        self._store(pod, 0)

    def _store(self, pod: PodSummary, age: float) -> None:
        before = self._pods.pending.get(pod.name)
        self._pods.store(pod)
        if pod.wait:
            self._since.setdefault(pod.name, now() - age)
        else:
            self._since.pop(pod.name, None)
        if pod.wait != (before and before.wait):
            self._emit(changes.PendingChanged())

    def _delete(self, pod: PodSummary) -> None:
        """The watch shows a bind as a deletion, with the pod as it was before.

        A real one shows the pod terminating first, even with no grace period. So a pod that leaves while it
        is pending has been bound. If a list lacks it instead, we know neither why nor since when.
        """
        if pod.wait:
            self._pods.forget(pod.name)
            waited = now() - self._since.pop(pod.name)
            self._emit(changes.PendingChanged())
            if self._pods.current:
                self._emit(changes.PodBound(pod.wait.scheduler_name, waited))

    def _report_health(self) -> None:
        reflector = self._reflector
        advice = _IF_FORBIDDEN if reflector.forbidden else ""
        self._pods.current = reflector.problem is None
        self._pods.problem = None if reflector.in_touch else f"{reflector.problem}{advice}"
        self._emit(changes.PodWatchChanged())

    def _emit(self, change: changes.Change) -> None:
        if self._state.pods is self._pods:
            self._state.changes.emit(change)
