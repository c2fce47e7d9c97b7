"""One scheduler, a group and a controller manager on one control plane, for any number of cases."""

import contextlib
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from comparison import arms
from comparison.arms import Arm
from comparison.bodies import PRIORITIES
from comparison.cases import Case
from comparison.extender import extender
from comparison.outcome import Outcome
from comparison.turn import take_turn
from shuffler.sandbox.waiting import PATIENCE, GaveUp
from testbed.control_plane import ControlPlane
from testbed.controller_manager import controller_manager


@dataclass(frozen=True)
class Stage:
    one: Arm
    group: Arm

    async def run(self, case: Case, arm: Arm, patience: float = PATIENCE) -> Outcome:
        """In the group's turn, the one scheduler stands for the cluster's own."""
        unrest = None
        async with take_turn(arm, case.nodes, beside=self.one) as turn:
            try:
                await case.play(turn)
                await turn.settle(patience)
            except GaveUp as error:
                unrest = str(error)
            return Outcome.of(turn, unrest, preempts=case.preempts)


@contextlib.contextmanager
def open_stage(plane: ControlPlane) -> Iterator[Stage]:
    """The plane must have our CRDs, and no nodes or Schedulers."""
    with extender() as base, contextlib.ExitStack() as stack:
        add_priority_classes(plane)
        stack.enter_context(controller_manager(plane))
        with ThreadPoolExecutor() as threads:
            stage = Stage(*threads.map(stack.enter_context, (arms.one(plane, base), arms.group(plane, base))))
        yield stage


def add_priority_classes(plane: ControlPlane) -> None:
    classes = [
        {
            "apiVersion": "scheduling.k8s.io/v1",
            "kind": "PriorityClass",
            "metadata": {"name": name},
            "value": n,
        }
        for name, n in PRIORITIES.items()
    ]
    plane.apply(json.dumps({"apiVersion": "v1", "kind": "List", "items": classes}))
