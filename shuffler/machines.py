"""The cache of Nodes, NMNodes and CNRs, seen as machines: one name, counted once."""

from collections.abc import Collection, Container
from dataclasses import dataclass

from msgspec.structs import replace

from shuffler.objects import Kind, Node, is_older


@dataclass(frozen=True, slots=True)
class Machine:
    """`primary` is the Node or, if there is none, the NMNode. The other objects follow its owner."""

    kind: Kind
    primary: Node
    followers: dict[Kind, Node]

    @property
    def name(self) -> str:
        return self.primary.name

    def owner(self, schedulers: Container[str]) -> str | None:
        """A Node without an owner inherits its NMNode's, if that is one of `schedulers`."""
        if owner := self.primary.owner:
            return owner
        nm_node = self.followers.get(Kind.NM_NODE)
        return nm_node.owner if nm_node and nm_node.owner in schedulers else None

    def disagreeing(self) -> list[Kind]:
        return [kind for kind, follower in self.followers.items() if follower.owner != self.primary.owner]


class Machines:
    def __init__(self) -> None:
        self._objects: dict[Kind, dict[str, Node]] = {kind: {} for kind in Kind}
        # Entries that came from a reply, and that the watch has not yet caught up with.
        self._ahead: dict[Kind, set[str]] = {kind: set() for kind in Kind}
        self._disagreeing: set[str] = set()

    @property
    def disagreeing(self) -> Collection[str]:
        """The machines whose objects name different owners."""
        return self._disagreeing

    def get(self, name: str) -> Machine | None:
        """None also for a CNR alone, which is no machine."""
        found = {kind: objects[name] for kind, objects in self._objects.items() if name in objects}
        kind = next(iter(found), Kind.CNR)
        return None if kind is Kind.CNR else Machine(kind, found.pop(kind), found)

    def primary(self, name: str) -> Node | None:
        return self._objects[Kind.NODE].get(name) or self._objects[Kind.NM_NODE].get(name)

    def cached(self, kind: Kind, name: str) -> Node | None:
        return self._objects[kind].get(name)

    def observe(self, kind: Kind, node: Node) -> bool:
        """Store what a watch or a list delivered. True if more than its version has changed."""
        cached = self._objects[kind].get(node.name)
        if node.name in self._ahead[kind]:
            if cached and cached.uid == node.uid and is_older(node.version, than=cached.version):
                return False
            self._ahead[kind].remove(node.name)
        self._objects[kind][node.name] = node
        if cached and replace(cached, version=node.version) == node:
            return False
        self._compare(node.name)
        return True

    def overlay(self, kind: Kind, node: Node) -> None:
        """Store the reply to a write or read. It cannot bring back an object that has been deleted."""
        cached = self._objects[kind].get(node.name)
        if cached and cached.uid == node.uid and is_older(cached.version, than=node.version):
            self._objects[kind][node.name] = node
            self._ahead[kind].add(node.name)
            self._compare(node.name)

    def expect_list(self, kind: Kind) -> None:
        """Let the coming list win over earlier replies. After an etcd restore its versions are lower."""
        self._ahead[kind].clear()

    def forget(self, kind: Kind, node: Node) -> None:
        """Drop this object, but not one that has been created under its name since."""
        cached = self._objects[kind].get(node.name)
        if cached and cached.uid == node.uid:
            del self._objects[kind][node.name]
            self._ahead[kind].discard(node.name)
            self._compare(node.name)

    def _compare(self, name: str) -> None:
        machine = self.get(name)
        if machine and machine.disagreeing():
            self._disagreeing.add(name)
        else:
            self._disagreeing.discard(name)
