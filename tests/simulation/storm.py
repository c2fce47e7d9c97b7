"""Random churn and faults, all at once. Only what every single write must keep can be judged meanwhile."""

import asyncio

from shuffler.api import keys
from shuffler.runtime.timing import now
from tests.simulation.schedulers import SPECS, UNSCHEDULABLE
from tests.simulation.world import CNRS, MACHINE_KINDS, NM_NODES, NODES

NAMES = "abcdef"
_CHANCES = (
    *("slow", "lost_request", "lost_reply", "busy"),
    *("late_event", "repeated_event", "reset_watch", "silent_watch"),
)


class Storm:
    PAUSES = (0, 0.01, 0.05, 0.5, 1, 2, 4, 12)  # Between two steps.
    PATHS = ("", "", "nodes", "leases", "schedulers")  # That faults may be confined to.

    def __init__(self, world, sources):
        self._world, self._api, self._rng = world, world.api, world.rng
        self._sources = sources
        self._weights = {
            self._create_machine: 4,
            self._add_a_burst: 1,
            self._delete_machine: 3,
            self._touch_nodes: 4,
            self._rewrite_owner: 3,
            self._add_or_delete_scheduler: 5,
            self._silence_or_revive: 3,
            self._silence_all: 0.5,
            self._change_faults: 3,
            self._compact: 2,
            self._crash: 2,
            self._freeze_or_thaw: 2,
            self._cut_off_leader: 1,
            self._take_api_away: 0.5,
            self._pause_or_resume: 1,
            self._install_or_remove_kind: 0.5,
        }
        if world.modes:
            self._weights |= {
                self._add_or_delete_scheduler: 10,
                self._change_temper: 5,
                self._add_pods: 3,
                self._change_mode: 1,
                self._rewrite_label: 1,
            }

    async def blow(self, steps):
        self._change_faults()
        for action in self._rng.choices(list(self._weights), list(self._weights.values()), k=steps):
            action()
            await asyncio.sleep(self._rng.choice(self.PAUSES) * self._rng.uniform(1, 1.2))
            if len(self._world.running()) < self._rng.randint(1, 2):
                self._world.start(skew=self._rng.choice((0, 0, 3600, -3600)))
        self._calm()

    def _calm(self):
        world = self._world
        world.set_faults()
        world.set_reachable(True)
        world.pause(None)
        for replica in world.running():
            replica.interrupt(0, None)
            replica.thaw()
        if not world.sources:
            world.add_schedulers("a", source=self._rng.choice(self._sources))
        if not world.alive():
            world.silent.clear()

    def _create_machine(self):
        name = self._rng.choice([*self._world.owners(), *(f"spare-{number}" for number in range(12))])
        owner = self._rng.choice((None, None, None, "", *NAMES[:3]))
        for kind in self._rng.sample(MACHINE_KINDS, self._rng.randint(1, 3)):
            if kind not in self._api.absent:
                if name in self._api.objects[kind]:
                    self._api.delete(kind, name)
                self._world.add(kind, name, owner)

    def _add_a_burst(self):
        self._world.add_nodes(self._rng.randint(3, 12), zone=self._rng.choice("abc"))

    def _some(self, kinds, most=1):
        found = [(kind, name) for kind in kinds for name in self._api.objects[kind]]
        return self._rng.sample(found, min(len(found), self._rng.randint(1, most)))

    def _delete_machine(self):
        for kind, name in self._some(MACHINE_KINDS, 3):
            self._api.delete(kind, name)

    def _touch_nodes(self):
        for kind, name in self._some([NODES], 8):
            self._api.patch(kind, name, {"status": {"heartbeat": now()}}, "status")

    def _rewrite_owner(self):
        for kind, name in self._some(MACHINE_KINDS):
            self._world.annotate(kind, name, keys.OWNER, self._rng.choice((None, "stranger", *NAMES[:3])))

    def _add_or_delete_scheduler(self):
        name = self._rng.choice(NAMES)
        if existed := name in self._world.sources:
            self._world.delete_scheduler(name)
        if not existed or self._rng.random() < 0.2:
            self._world.add_schedulers(name, source=self._rng.choice(self._sources))

    def _change_temper(self):
        schedulers = self._world.schedulers
        schedulers.refusing = set(self._rng.sample(NAMES, 2))
        schedulers.mute = set(self._rng.sample(NAMES, 2))
        schedulers.delays = {name: self._rng.choice((0, 3, 12, 40)) for name in NAMES}

    def _add_pods(self):
        for name in self._rng.choices(NAMES, k=6):
            fields, bound_after = self._rng.choice((None, UNSCHEDULABLE)), self._rng.choice((1, 3, 8, 45))
            self._world.schedulers.add_pod(name, fields, bound_after=bound_after)

    def _change_mode(self):
        if self._world.sources:
            spec = {"labelNodes": None, "handoff": None} | SPECS[self._rng.choice(list(SPECS))]
            self._world.set_spec(self._rng.choice(list(self._world.sources)), **spec)

    def _rewrite_label(self):
        for kind, name in self._some([NODES]):
            labels = {keys.LABEL: self._rng.choice((None, "stranger", *NAMES[:3]))}
            self._api.patch(kind, name, {"metadata": {"labels": labels}})

    def _silence_or_revive(self):
        if self._world.sources:
            self._world.silent ^= {self._rng.choice(list(self._world.sources))}

    def _silence_all(self):
        self._world.silent = set(self._world.sources)

    def _change_faults(self):
        chances = {name: self._rng.choice((0.02, 0.1, 0.4)) for name in self._rng.sample(_CHANCES, 3)}
        self._world.set_faults(**chances, only=self._rng.choice(self.PATHS))

    def _compact(self):
        self._api.compact()
        for watch in list(self._api.watches):
            if self._rng.random() < 0.3:
                watch.end()

    def _crash(self):
        """The change of schedulers gives it something to be in the middle of."""
        if replica := self._world.leader():
            replica.interrupt(self._rng.randint(1, 120), self._rng.choice((replica.kill, replica.stop)))
            self._add_or_delete_scheduler()

    def _freeze_or_thaw(self):
        if frozen := [replica for replica in self._world.running() if replica.frozen]:
            frozen[0].thaw()
        elif replica := self._world.leader():
            replica.interrupt(self._rng.randint(1, 120), lambda: replica.running and replica.freeze())
            self._add_or_delete_scheduler()

    def _cut_off_leader(self):
        if replica := self._world.leader():
            replica.link.connect(False)

    def _take_api_away(self):
        self._world.set_reachable(False)
        away = self._world.replicas[0].link.trouble(self._rng.uniform(1, 30))
        asyncio.get_running_loop().call_later(away, self._world.set_reachable, True)

    def _pause_or_resume(self):
        self._world.pause(self._rng.choice((None, "moves", "all")))

    def _install_or_remove_kind(self):
        kind = self._rng.choice((NM_NODES, CNRS))
        if kind in self._api.absent:
            self._api.absent.remove(kind)
            self._world.replicas[0].link.trouble(6)  # Until the next look for it.
        else:
            self._api.uninstall(kind)
