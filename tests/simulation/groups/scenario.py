"""The scenario of partitions, with most schedulers in one of two groups, and a binder that comes and goes."""

import json

from shuffler.api import keys
from tests.simulation.groups.promises import GroupHistory, check_one_write
from tests.simulation.handoff_promises import check_handed_over
from tests.simulation.promises import check_covered, check_fair, fewest_moves, require
from tests.simulation.scenario import Scenario
from tests.simulation.schedulers import SPECS
from tests.simulation.storm import NAMES, Storm
from tests.simulation.world import NODES, owner_of

_GROUPS = ("g", "g", "g", "h", None)
_MODES = ("Drain",) * 5 + tuple(SPECS)


def store_loan(world, node, borrower, phase=None):
    """As version 0.1 left it. With a phase, the node is on its way to the borrower."""
    home, pod = world.owners()[node], "default/waiting"
    if phase:
        handoff = {"id": node, "from": home, "to": borrower, "phase": phase, "pod": pod}
        world.annotate(NODES, node, keys.HANDOFF, json.dumps(handoff))
    else:
        loan = {"home": home, "pod": pod, "since": "2026-01-01T00:00:00Z", "until": "2026-01-01T00:05:00Z"}
        world.annotate(NODES, node, keys.LOAN, json.dumps(loan))
        world.annotate(NODES, node, keys.OWNER, borrower)


def store_return(world, node, borrower, phase):
    home = world.owners()[node]
    store_loan(world, node, borrower)
    handoff = {"id": node, "from": borrower, "to": home, "phase": phase}
    world.annotate(NODES, node, keys.HANDOFF, json.dumps(handoff))


class GroupStorm(Storm):
    def __init__(self, world, sources):
        super().__init__(world, sources)
        self._weights |= {
            self._add_pods: 6,
            self._change_group: 3,
            self._start_or_stop_binder: 4,
            self._rewrite_group_label: 1,
        }

    def _change_group(self):
        if self._world.sources:
            name = self._rng.choice(list(self._world.sources))
            self._world.set_spec(name, group=self._rng.choice(_GROUPS))

    def _start_or_stop_binder(self):
        binder = self._world.binder
        self._rng.choice(
            (binder.crash, binder.release, binder.uninstall) if binder.leading else (binder.lead,)
        )()

    def _rewrite_group_label(self):
        for kind, name in self._some([NODES]):
            self._api.patch(kind, name, {"metadata": {"labels": {keys.GROUP: self._rng.choice(_GROUPS)}}})


class GroupScenario(Scenario):
    STORM, HISTORY = GroupStorm, GroupHistory

    def __init__(self, seed):
        super().__init__(seed)
        names, rng = (*NAMES, "x", "y"), self._rng
        self.world.modes = {name: rng.choice(_MODES) for name in names}
        self.world.groups = {name: rng.choice(_GROUPS) for name in names}
        self._has_ordeal = False
        self._upgrades = seed % 2 == 1

    async def _cold_start(self):
        if self._rng.random() < 0.5:
            self.world.binder.lead()
        await (self._upgrade() if self._upgrades else super()._cold_start())

    async def _upgrade(self):
        """A handoff that is under way may be finished, and then costs a move back."""
        world, rng, members = self.world, self._rng, NAMES[: self._rng.randint(2, 4)]
        world.groups |= dict.fromkeys(members, "g")
        world.add_schedulers(*members, source=rng.choice(self._sources))
        nodes = world.add_nodes(rng.randint(4, 40), members)
        for node in rng.sample(nodes, rng.randint(1, 4)):
            borrower = rng.choice([name for name in members if name != world.owners()[node]])
            phase = rng.choice(("Offered", "Releasing"))
            match rng.choice(("lent", "lent", "lending", "returning", "garbage")):
                case "lent":
                    store_loan(world, node, borrower)
                case "lending":
                    store_loan(world, node, borrower, phase)
                case "returning":
                    store_return(world, node, borrower, phase)
                case "garbage":
                    world.annotate(NODES, node, keys.LOAN, rng.choice(("", "{", '{"home": "gone"}')))
        most = fewest_moves(world) + 2 * len(world.handoffs())
        world.start()
        await world.rest()
        check_covered(world)
        check_fair(world, exact=True)
        check_handed_over(world)
        moves = sum(owner_of(write.before) != owner_of(write.after) for write in world.writes())
        require(moves <= most, "Still", f"at most {most} moves end the loans, but there were {moves}")

    async def _expect_fewest_moves(self):
        since = self.world.api.version
        await super()._expect_fewest_moves()
        if self.world.binder.leading:
            check_one_write(self.world, since)
