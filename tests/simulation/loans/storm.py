"""Demand that comes and goes amid the usual faults, and in a rough storm amid changes to the group too."""

import asyncio

from shuffler.api import keys
from tests.simulation.loans.promises import LOAN
from tests.simulation.loans.room import HOST
from tests.simulation.loans.stage import GROUP
from tests.simulation.ordeal import REJECTIONS, reject_owners
from tests.simulation.storm import NAMES, Storm
from tests.simulation.world import NODES

HOPELESS = "hopeless"  # The app that every scheduler's own filter turns down.


class GroupStorm(Storm):
    PAUSES = (0, 0.05, 0.5, 1, 2, 3, 4, 6, 12, 30, 45)
    PATHS = ("", "", "nodes", "pods", "pods", "leases", "schedulers", "persistentvolume")

    def __init__(self, group, sources, *, rough):
        super().__init__(group.world, sources)
        self._group, self._rough = group, rough
        self._weights = {
            self.add_demand: 10,
            self._end_pods: 3,
            self._touch_nodes: 2,
            self._change_faults: 3,
            self._compact: 1,
            self._crash: 2,
            self._freeze_or_thaw: 1.5,
            self._cut_off_leader: 1,
            self._take_api_away: 0.5,
            self._pause_or_resume: 1,
            self._change_temper: 1,
            self._beat_late: 1.5,
            self._reject_for_a_while: 1,
        }
        if rough:
            self._weights |= {
                self._pause_or_resume: 2,
                self._join_or_retire: 3,
                self._silence_or_revive: 3,
                self._drain_or_fill: 2,
                self._leave_or_enter: 2,
                self._add_or_delete_node: 1,
                self._pin_or_unpin: 1,
                self._spoil_a_loan: 0.5,
            }

    def add_demand(self):
        group, rng = self._group, self._rng
        scheduler, node = rng.choice("aaabbc"), rng.choice(list(group.room.nodes))
        options = {"namespace": rng.choice(("team", "other"))}
        match rng.choice(("plain",) * 5 + ("urgent", "apart", "gang", "one node", "volume", "hopeless")):
            case "plain":
                group.add_pods(scheduler, rng.randint(1, 8), cpu=rng.choice((1, 2, 3, 4)), **options)
            case "urgent":
                policy = rng.choice(("Never", "PreemptLowerPriority"))
                group.add_pods(scheduler, rng.randint(1, 4), priority=10, preemptionPolicy=policy, **options)
            case "apart":
                group.add_apart(scheduler, rng.randint(2, 6), **options)
            case "gang":
                labels = {"scheduling.x-k8s.io/pod-group": f"gang-{self._api.version}"}
                group.add_pods(scheduler, rng.randint(2, 4), app=f"gang-{self._api.version}", labels=labels)
            case "one node":
                group.add_pods(scheduler, cpu=1, nodeSelector={HOST: node}, **options)
            case "volume":
                group.add_pods(scheduler, cpu=2, volumes=group.add_claim(bound_to=rng.choice((node, None))))
            case "hopeless":
                group.add_pods(scheduler, rng.randint(1, 3), cpu=1, app=HOPELESS, **options)

    def _end_pods(self):
        pods = list(self._group.room.pods.values())
        for pod in self._rng.sample(pods, self._rng.randint(0, len(pods)) // 2):
            if pod.node and not pod.terminating and self._rng.random() < 0.5:
                self._group.patch_pod(pod.key, {"status": {"phase": "Succeeded"}})
            else:
                self._group.delete_pods([pod.key])

    def _add_or_delete_scheduler(self):
        """What a leader is in the middle of, when it crashes or freezes."""
        self.add_demand()

    def _beat_late(self):
        """Late enough to be Unknown, and not to be Inactive."""
        world, name = self._world, self._rng.choice(list(self._world.sources))

        def catch_up():
            world.late.discard(name)
            if world.is_up(name):
                world.beat(name)

        if world.is_up(name) and name not in world.late:
            world.beat(name)
            world.late.add(name)
            asyncio.get_running_loop().call_later(0.7 * world.settings.scheduler_timeout, catch_up)

    def _reject_for_a_while(self):
        stuck = self._rng.sample(list(self._group.room.nodes), 2)
        reject_owners(self._world, lambda node, _: node in stuck, self._rng.choice(list(REJECTIONS.values())))

    def _calm(self):
        super()._calm()
        self._api.admission = None
        self._world.silent.discard("a")

    def _member(self):
        """Never `a`, so that there is always one."""
        return self._rng.choice(NAMES[1:4])

    def _join_or_retire(self):
        if (name := self._member()) not in self._world.sources:
            self._world.set_spec("a", adopts=None)
            self._group.add_member(name, self._rng.choice(self._sources))
            return
        self._world.delete_scheduler(name)
        if self._rng.random() < 0.5:
            self._world.set_spec("a", adopts=[name])

    def _drain_or_fill(self):
        if (name := self._member()) in self._world.sources:
            self._world.set_spec(name, weight=None if self._world.spec(name).get("weight") == 0 else 0)

    def _leave_or_enter(self):
        if (name := self._member()) in self._world.sources:
            inside = self._world.spec(name).get("group") == GROUP
            self._world.set_spec(name, group=self._rng.choice((None, "others")) if inside else GROUP)

    def _add_or_delete_node(self):
        if len(self._group.room.nodes) > 3 and self._rng.random() < 0.5:
            self._api.delete(NODES, self._some_node())
        else:
            self._group.add_node(f"new-{self._api.version}")

    def _some_node(self):
        return self._rng.choice(list(self._group.loans() or self._group.room.nodes))

    def _pin_or_unpin(self):
        self._world.annotate(NODES, self._some_node(), keys.PIN, self._rng.choice((None, *NAMES[:3])))

    def _spoil_a_loan(self):
        self._world.annotate(NODES, self._some_node(), LOAN, self._rng.choice((None, "{", '{"home": 1}')))
