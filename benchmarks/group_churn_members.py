"""Members that join, are retired and are killed, each time with the steps that the docs give an operator."""

import asyncio
import itertools
import random
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from benchmarks import group
from benchmarks.drain import run_drain
from benchmarks.group import GROUP
from benchmarks.group_churn_judge import Absence
from shuffler.admin.group_config import member_name
from shuffler.admin.scheduler_config import SchedulerConfig
from shuffler.admin.yaml_writer import to_yaml
from shuffler.sandbox import ControlPlane
from shuffler.sandbox.kube_scheduler import KubeScheduler

CHANGES = JOINED, RETIRED, RESTARTED, LOST = (
    "joined",
    "drained and retired",
    "killed and restarted",
    "killed and retired",
)

_MEMBERS = 4
_STAYING = 2
_PAUSE = (15, 35)  # Seconds between changes. There are three in a round.
_LEASE = 15.0  # Until it has lapsed, nobody can tell that a member is dead.
_ADOPTED = 3  # The latest names. The first member gives up an older one unless a pod waits under it.


class Members:
    """In each round one joins under a new name, the oldest that may leave does, and any one crashes."""

    def __init__(self, plane: ControlPlane, stack: ExitStack, nodes: int) -> None:
        self._plane, self._stack = plane, stack
        self._configs = group.configs(_MEMBERS, nodes)
        self._running: dict[str, KubeScheduler] = {}
        self.usual_size = True  # Tasks and series depend on the number of members.
        self.changes: Counter[str] = Counter()
        self.killed: list[Absence] = []
        self.retired: list[Absence] = []

    async def start(self) -> None:
        await self._start(*self._configs)

    async def run(self, has_waiting_pods: Callable[[str], bool], progress: Callable[[str], None]) -> None:
        rng, passing = random.Random(0), deque(each.name for each in self._configs[_STAYING:])

        async def done(name: str, change: str) -> None:
            self.changes[change] += 1
            progress(f"{name} {change}")
            await asyncio.sleep(rng.uniform(*_PAUSE))

        for turn in itertools.count():
            self.usual_size = False
            passing.append(member_name(GROUP, _MEMBERS + 1 + turn))
            await self._start(replace(self._configs[-1], name=passing[-1]))
            await done(passing[-1], JOINED)

            leaving = passing.popleft()
            await (self._lose(leaving) if turn % 2 else self._drain(leaving))
            await self._adopt(leaving, has_waiting_pods)
            await asyncio.to_thread(self._delete, self._running.pop(leaving))
            self.usual_size = True
            await done(leaving, LOST if turn % 2 else RETIRED)

            crashing = rng.choice(sorted(self._running))
            absence = self._kill(crashing)
            await self._start(self._running[crashing].config)  # Like a standby, it waits for the Lease.
            absence.until = time.monotonic()
            await done(crashing, RESTARTED)

    async def _start(self, *configs: SchedulerConfig) -> None:
        started = await group.start_kube_schedulers(self._plane, self._stack, configs)
        self._running |= {each.name: each for each in started}

    def _kill(self, name: str) -> Absence:
        self.killed.append(Absence(name, time.monotonic()))
        self._running[name].process.kill()
        return self.killed[-1]

    async def _lose(self, name: str) -> None:
        self._kill(name)
        await asyncio.sleep(_LEASE)

    async def _drain(self, name: str) -> None:
        self.retired.append(Absence(name, time.monotonic()))
        await run_drain(self._plane, name)

    async def _adopt(self, name: str, has_waiting_pods: Callable[[str], bool]) -> None:
        """The first member is restarted with one more profile."""
        first = self._running[GROUP]
        names = [*first.config.adopts, name]
        adopts = [*filter(has_waiting_pods, names[:-_ADOPTED]), *names[-_ADOPTED:]]
        self.retired.append(absence := Absence(GROUP, time.monotonic()))
        await asyncio.to_thread(first.process.terminate)
        await self._start(replace(first.config, adopts=adopts))
        absence.until = time.monotonic()

    def _delete(self, member: KubeScheduler) -> None:
        config = member.config
        member.process.terminate()
        self._plane.kubectl("delete", "--filename=-", stdin=to_yaml(*config.objects()))
        self._plane.kubectl("delete", "lease", config.object_name, f"--namespace={config.namespace}")
