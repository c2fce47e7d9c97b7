"""All that reports on a running controller, in metrics, API objects and the log. It only listens."""

from dataclasses import replace

from shuffler.cache import changes
from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.partitions import decisions
from shuffler.reporting.events import Events
from shuffler.reporting.groups import GroupReport
from shuffler.reporting.history import History
from shuffler.reporting.leader_status import LeaderStatusPublisher
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.mistake_report import MistakeReport
from shuffler.reporting.partitions import PartitionPublisher
from shuffler.reporting.pod_waits import PodWaits
from shuffler.reporting.progress import Progress
from shuffler.reporting.summary import Summary, describe_rejections, summarize
from shuffler.reporting.unrouted import UnroutedPods
from shuffler.runtime.logs import Log
from shuffler.runtime.supervision import Runnable, run_all
from shuffler.runtime.timing import now

log = Log(__name__)


class Reporter:
    def __init__(self, state: ClusterState, client: Client, metrics: Metrics) -> None:
        self._state = state
        self._metrics = metrics
        self.progress = Progress(state, metrics)
        self.history = History(state)
        self._groups = GroupReport(state)
        self._unrouted = UnroutedPods(state, metrics, client.namespace)
        self._pod_waits = PodWaits(state, metrics)
        self._events = Events(state, client)
        self.mistakes = MistakeReport(state, self.progress, self._events)
        self._writers: list[Runnable] = [
            self._events,
            PartitionPublisher(state, client, self._summary_once_planned),
            LeaderStatusPublisher(state, client, self.summary),
        ]
        metrics.follow(self.summary, lambda: now() < state.leading_until and not state.settings.dry_run)
        metrics.policy_loaded.set(1)
        self._count(changes.PolicyChanged())
        state.changes.subscribe(self._log_transitions, changes.SchedulersChanged)
        counted = changes.WriteEnded, changes.HandoffEnded, changes.PauseChanged, changes.PolicyRead
        state.changes.subscribe(self._count, *counted, changes.PolicyChanged)

    async def run(self) -> None:
        writers = [] if self._state.settings.dry_run else self._writers
        await run_all(self.mistakes.run, *(writer.run for writer in writers))

    def summary(self) -> Summary | None:
        """The partitions, if this replica leads and knows them."""
        state, progress = self._state, self.progress
        if not state.may_act:
            return None
        sizes, pending = state.ledger.sizes, len(state.ledger.moves) + progress.deferred
        pending += sum(name not in state.ledger.moves for name in decisions.stranded(state))
        return replace(
            summarize(
                state.states, state.schedulers, sizes, progress.targets, pending, state.maintainer.describe
            ),
            balanced=state.rebalance.settled and not (progress.carrying_out or state.moves.rejections),
            waiting_for_plugins=state.waiting_for_plugins,
            unplaceable=progress.unplaceable,
            paused=state.pause is not None,
            causes=progress.causes,
            moved_at=progress.moved_at,
            rejections=describe_rejections(state.moves.rejections),
            refusal=progress.refusal,
            rebalance=progress.rebalance,
            groups=self._groups.summary(),
            leaving=frozenset(name for name, each in state.schedulers.items() if each.draining),
        )

    def _summary_once_planned(self) -> Summary | None:
        return None if self.progress.targets is None else self.summary()

    def _log_transitions(self, change: changes.SchedulersChanged) -> None:
        for transition in change.transitions if self._state.synced else ():  # Half a picture would mislead.
            log.info("Scheduler changed state", scheduler=transition.scheduler, cause=transition.cause)

    def _count(self, change: changes.Change) -> None:
        match change:
            case changes.WriteEnded(reason, result):
                self._metrics.count_move(reason, result)
            case changes.HandoffEnded(outcome):
                self._metrics.count_handoff(outcome)
            case changes.PauseChanged():
                self._metrics.paused.set(self._state.pause is not None)
            case changes.PolicyRead():
                self._metrics.policy_loaded.set(self._state.refused_reload is None)
            case changes.PolicyChanged():
                for handle in self._state.policy.framework.handles:
                    handle.on_failure = self._metrics.plugin_failures(handle.name)
