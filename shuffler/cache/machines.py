"""The cache of Nodes, NMNodes and CNRs, seen as machines: one name, counted once."""

from collections.abc import Collection, Container

from msgspec import Struct
from msgspec.structs import replace

from shuffler.api.objects import Kind, Node, is_older


class Machine(Struct, frozen=True, gc=False):
    """`primary` is the Node or, if there is none, the NMNode. The other objects follow its owner."""

    name: str
    primary: Node
    nm_node: Node | None = None  # Only beside a Node.
    cnr: Node | None = None

    def owner(self, schedulers: Container[str]) -> str | None:
        """A Node without an owner inherits its NMNode's, if that is one of `schedulers`."""
        if owner := self.primary.owner:
            return owner
        return self.nm_node.owner if self.nm_node and self.nm_node.owner in schedulers else None

    def disagreeing(self) -> list[Node]:
        if not (self.nm_node or self.cnr):
            return []
        return [each for each in (self.nm_node, self.cnr) if each and each.owner != self.primary.owner]


class Machines:
    def __init__(self) -> None:
        self._objects: dict[Kind, dict[str, Node]] = {kind: {} for kind in Kind}
        self._nodes, self._nm_nodes, self._cnrs = self._objects.values()
        # Entries that came from a reply, and that the watch has not yet caught up with.
        self._ahead: dict[Kind, set[str]] = {kind: set() for kind in Kind}
        self._disagreeing: set[str] = set()

    @property
    def disagreeing(self) -> Collection[str]:
        """The machines whose objects name different owners."""
        return self._disagreeing

    def get(self, name: str) -> Machine | None:
        """None also for a CNR alone, which is no machine."""
        nm_node, cnr = self._nm_nodes.get(name), self._cnrs.get(name)
        if node := self._nodes.get(name):
            return Machine(name, node, nm_node, cnr)
        return Machine(name, nm_node, None, cnr) if nm_node else None

    def primary(self, name: str) -> Node | None:
        return self._nodes.get(name) or self._nm_nodes.get(name)

    def primaries(self) -> list[Node]:
        return list((self._nm_nodes | self._nodes).values())

    def cached(self, node: Node) -> Node | None:
        """The object of this kind and name."""
        return self._objects[node.kind].get(node.name)

    def observe(self, node: Node) -> bool:
        """Store what a watch or a list delivered. True if more than its version has changed."""
        objects, ahead = self._objects[node.kind], self._ahead[node.kind]
        cached = objects.get(node.name)
        if node.name in ahead:
            if cached and cached.uid == node.uid and is_older(node.version, than=cached.version):
                return False
            ahead.remove(node.name)
        objects[node.name] = node
        if cached and replace(cached, version=node.version) == node:
            return False
        self._compare(node.name)
        return True

    def overlay(self, node: Node) -> bool:
        """Store the reply to a write or read, if it is news. It cannot bring back a deleted object."""
        cached = self.cached(node)
        if cached and cached.uid == node.uid and is_older(cached.version, than=node.version):
            self._objects[node.kind][node.name] = node
            self._ahead[node.kind].add(node.name)
            self._compare(node.name)
            return True
        return False

    def expect_list(self, kind: Kind) -> None:
        """Let the coming list win over earlier replies. After an etcd restore its versions are lower."""
        self._ahead[kind].clear()

    def forget(self, node: Node) -> None:
        """Drop this object, but not one that has been created under its name since."""
        cached = self.cached(node)
        if cached and cached.uid == node.uid:
            del self._objects[node.kind][node.name]
            self._ahead[node.kind].discard(node.name)
            self._compare(node.name)

    def _compare(self, name: str) -> None:
        followed = name in self._nm_nodes or name in self._cnrs
        if followed and (machine := self.get(name)) and machine.disagreeing():
            self._disagreeing.add(name)
        else:
            self._disagreeing.discard(name)
