"""All that reports on a running controller, in metrics, API objects and the log. It only listens."""

from shuffler.cache.state import ClusterState
from shuffler.kube.client import Client
from shuffler.partitions.changes import HandoffEnded, WriteEnded
from shuffler.partitions.view import PartitionsView
from shuffler.reporting.events import Events
from shuffler.reporting.gauges import Gauges
from shuffler.reporting.leader_status import LeaderStatusPublisher
from shuffler.reporting.metrics import Metrics
from shuffler.reporting.mistake_report import MistakeReport
from shuffler.reporting.partitions import PartitionPublisher
from shuffler.reporting.pod_metrics import PodMetrics
from shuffler.reporting.progress import Progress
from shuffler.runtime.supervision import run_all


class Reporter:
    def __init__(
        self, state: ClusterState, partitions: PartitionsView, client: Client, metrics: Metrics
    ) -> None:
        self.progress = progress = Progress(state, partitions, metrics)
        events = Events(state, client)
        self.mistakes = MistakeReport(state, progress, events)
        self._runs = [progress.run, self.mistakes.run]
        if not state.settings.dry_run:
            self._runs.append(events.run)
            self._runs.append(PartitionPublisher(state, client, progress).run)
            self._runs.append(LeaderStatusPublisher(state, client, progress).run)
        metrics.registry.register(Gauges(state, progress))
        PodMetrics(state, metrics, client.namespace)
        state.changes.subscribe(metrics.count_write, WriteEnded)
        state.changes.subscribe(metrics.count_handoff, HandoffEnded)

    async def run(self) -> None:
        await run_all(*self._runs)
