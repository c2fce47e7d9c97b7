"""Two replicas of the router behind a Service, which are killed and restarted.

A restart would hide a leak. So from some time on the leader is spared, and that one is watched for growth.
"""

import asyncio
import itertools
import json
import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack

from shuffler.errors import ShufflerError
from shuffler.sandbox.waiting import PATIENCE, enter_together
from testbed.control_plane import ControlPlane
from testbed.metrics import binds, leads
from testbed.programs import GROUP
from testbed.router import Router
from testbed.stand_ins.service import Service

ROLES = LEADER, STANDBY = "leader", "standby"

_UNGUARDED = "unguarded"
_PAUSE = (10, 40)  # Seconds between kills.


class Replicas:
    def __init__(self, plane: ControlPlane, service: Service) -> None:
        self._plane, self._service = plane, service
        self.both = [Router(plane, [GROUP], own_certificate=True) for _ in range(2)]
        self.spared: Router | None = None
        self.kills: Counter[str] = Counter()
        self._unguarded = 0  # By those that were killed.

    async def start(self, stack: ExitStack) -> None:
        first, second = self.both
        await enter_together(stack, first)
        await asyncio.to_thread(second.start)
        stack.callback(second.kill)
        self._service.endpoints += first.port, second.port
        for each in first.configurations(self._service.port):
            await asyncio.to_thread(self._plane.apply, json.dumps(each))

    async def run(self, spare_from: float, end: float, progress: Callable[[str], None]) -> None:
        """Both run when it returns."""
        rng, roles = random.Random(1), itertools.cycle(ROLES)
        while (due := time.monotonic() + rng.uniform(*_PAUSE)) < end:
            if due > spare_from and not self.spared:
                self.spared = await self._leader()
                progress("the router's leader is spared from now on")
            await asyncio.sleep(due - time.monotonic())
            leader = await self._leader()
            if self.spared not in (None, leader):
                raise ShufflerError("the router's leader has lost its Lease, although it was not killed")
            role = STANDBY if self.spared else next(roles)
            await self._restart(leader if role == LEADER else self.both[leader is self.both[0]])
            self.kills[role] += 1
            progress(f"the router's {role} killed and restarted")

    async def unguarded(self) -> int:
        """The binds so far that a replica has admitted with no leader."""
        return self._unguarded + sum([(await binds(each))[_UNGUARDED] for each in self.both])

    async def _restart(self, replica: Router) -> None:
        replica.process.check("the router")
        self._unguarded += (await binds(replica))[_UNGUARDED]
        replica.kill()
        self._service.endpoints.remove(replica.port)
        await asyncio.to_thread(replica.start)
        self._service.endpoints.append(replica.port)

    async def _leader(self) -> Router:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            for replica in self.both:
                if await leads(replica):
                    return replica
            await asyncio.sleep(1)
        raise ShufflerError(f"no replica of the router has led for {PATIENCE:.0f} s")
