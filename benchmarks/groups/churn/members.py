"""A group that grows, shrinks with no drain, and loses members to crashes."""

import asyncio
import itertools
import random
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import ExitStack, aclosing

from benchmarks.groups.churn.waits import Absence
from shuffler.admin.group_config import GroupConfig, member_name
from shuffler.admin.scheduler_config import MEMBER_QPS, SchedulerConfig
from shuffler.admin.yaml_writer import to_yaml
from testbed import programs
from testbed.control_plane import ControlPlane
from testbed.kube_scheduler import KubeScheduler
from testbed.programs import GROUP

CHANGES = JOINED, REMOVED, RESTARTED, LOST = (
    "joined",
    "removed",
    "killed and restarted",
    "killed and removed",
)

_MEMBERS = 4
_PAUSE = (15, 35)  # Seconds between changes. There are three in a round.
_LEASE = 15.0  # Until it has lapsed, nobody can tell that a member is dead.


class Members:
    """In each round one more joins, it is removed again, and any one crashes."""

    def __init__(self, plane: ControlPlane, stack: ExitStack) -> None:
        self._plane, self._stack = plane, stack
        self._running: dict[str, KubeScheduler] = {}
        self.usual_size = True  # Tasks and series depend on the number of members.
        self.changes: Counter[str] = Counter()
        self.killed: list[Absence] = []
        self.resized: list[Absence] = []

    async def start(self) -> None:
        await self._start(*_configs(_MEMBERS))

    async def run(self, end: float, progress: Callable[[str], None]) -> None:
        """Every member runs when it returns."""
        rng = random.Random(0)
        async with aclosing(self._change(rng)) as changes:
            async for name, change in changes:
                self.changes[change] += 1
                progress(f"{name} {change}")
                if time.monotonic() + (pause := rng.uniform(*_PAUSE)) > end:
                    return
                await asyncio.sleep(pause)

    async def _change(self, rng: random.Random) -> AsyncGenerator[tuple[str, str], None]:
        extra = member_name(GROUP, _MEMBERS + 1)
        for lost in itertools.cycle((False, True)):
            self.usual_size = False
            await self._resize(_MEMBERS + 1)
            yield extra, JOINED

            absence = self._kill(extra) if lost else self._away(extra)
            await asyncio.sleep(_LEASE if lost else 0)
            await asyncio.to_thread(self._delete, self._running.pop(extra))
            await self._resize(_MEMBERS)
            absence.until, self.usual_size = time.monotonic(), True
            yield extra, LOST if lost else REMOVED

            crashing = rng.choice(sorted(self._running))
            absence = self._kill(crashing)
            await self._start(self._running[crashing].config)  # Like a standby, it waits for the Lease.
            absence.until = time.monotonic()
            yield crashing, RESTARTED

    async def _resize(self, members: int) -> None:
        """The first member serves the unused names, so it is restarted."""
        first, *others = _configs(members)
        absence = self._away(GROUP)
        await asyncio.to_thread(self._running[GROUP].process.terminate)
        await self._start(first, *(each for each in others if each.name not in self._running))
        absence.until = time.monotonic()

    async def _start(self, *configs: SchedulerConfig) -> None:
        started = await programs.start_kube_schedulers(self._plane, self._stack, configs)
        self._running |= {each.name: each for each in started}

    def _away(self, name: str) -> Absence:
        self.resized.append(Absence(name, time.monotonic()))
        return self.resized[-1]

    def _kill(self, name: str) -> Absence:
        self.killed.append(Absence(name, time.monotonic()))
        self._running[name].process.kill()
        return self.killed[-1]

    def _delete(self, member: KubeScheduler) -> None:
        """As Helm does, this leaves its Lease behind."""
        member.process.terminate()
        self._plane.kubectl("delete", "--filename=-", stdin=to_yaml(*member.config.objects()))


def _configs(members: int) -> list[SchedulerConfig]:
    return GroupConfig(SchedulerConfig(GROUP, qps=MEMBER_QPS, replicas=1), members).member_configs()
