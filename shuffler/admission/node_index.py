"""Finds nodes by their labels and taints. Each question is answered once."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import compress
from operator import and_, or_
from typing import Any, TypeVar, TypeVarTuple

from shuffler.admission.node_sets import Column, NodeSet, set_of
from shuffler.admission.values import Node, Taint, Toleration
from shuffler.api.selector import NODE_NAME, Match, NodeSelector

_INTEGER = re.compile(r"[+-]?[0-9]{1,63}")
_INT64 = 2**63

_Question = TypeVarTuple("_Question")
_Answer = TypeVar("_Answer")


def _once(find: Callable[["NodeIndex", *_Question], _Answer]) -> Callable[["NodeIndex", *_Question], _Answer]:
    """A `cache` of a bound method would be a cycle, and keep an old index until the next collection."""

    def answer(index: "NodeIndex", *question: *_Question) -> _Answer:
        known: _Answer | None = index._answers.get((find, question))
        if known is None:
            known = index._answers[find, question] = find(index, *question)
        return known

    return answer


class NodeIndex:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.all: NodeSet = (1 << len(nodes)) - 1
        self._answers: dict[object, Any] = {}
        self.keys_asked: set[str] = set()
        self.size = 0  # Of its answers, roughly, in bytes.
        self._size_of_set = 200 + len(nodes) // 8

    @cached_property
    def resources(self) -> set[str]:
        """Those that any node lists."""
        return set[str]().union(*(node.allocatable for node in self.nodes))

    def members(self, nodes: NodeSet) -> Iterator[Node]:
        return compress(self.nodes, map(int, reversed(f"{nodes:b}")))

    @_once
    def selected(self, selectors: tuple[NodeSelector, ...]) -> NodeSet:
        """Those that meet each."""
        self.size += self._size_of_set
        nodes = self.all
        for selector in selectors:
            terms = (reduce(and_, map(self._matching, term), self.all) for term in selector)
            nodes &= reduce(or_, terms, 0)
        return nodes

    @_once
    def _labelled(self, key: str, value: str) -> NodeSet:
        return set_of(self._values(key).get(value, ()))

    @_once
    def _with_key(self, key: str) -> NodeSet:
        return set_of(number for numbers in self._values(key).values() for number in numbers)

    def _matching(self, match: Match) -> NodeSet:
        self.keys_asked.add(match.key)
        self.size += sum(len(text) + self._size_of_set for text in (match.key, *match.values))
        if match.operator in ("Gt", "Lt"):
            return self._comparing(match)
        nodes = 0 if match.operator in ("In", "NotIn") else self._with_key(match.key)
        for value in match.values:
            nodes |= self._labelled(match.key, value)
        return nodes if match.operator in ("In", "Exists") else self.all & ~nodes

    def _comparing(self, match: Match) -> NodeSet:
        if not (len(match.values) == 1 and (bound := _shifted(match.values[0])) and self._values(match.key)):
            return 0
        column = self._integers(match.key)
        if match.operator == "Gt":
            return column.at_least(bound + 1)
        return column.at_least(1) & ~column.at_least(bound)

    @_once
    def _values(self, key: str) -> Mapping[str, list[int]]:
        """The nodes that have each value of a label."""
        values = defaultdict[str, list[int]](list)
        for number, node in enumerate(self.nodes if key in self._keys else ()):
            if (value := node.name if key == NODE_NAME else node.labels.get(key)) is not None:
                values[value].append(number)
        return values

    @_once
    def _integers(self, key: str) -> Column:
        return Column([_shifted(node.labels.get(key, "")) for node in self.nodes])

    @cached_property
    def _keys(self) -> set[str]:
        return {NODE_NAME}.union(*(node.labels for node in self.nodes))

    @_once
    def tolerated(self, tolerations: tuple[Toleration, ...]) -> NodeSet:
        self.size += self._size_of_set + 3 * len(repr(tolerations))
        nodes = self.all
        for taint, tainted in self._taints.items():
            if not any(each.tolerates(taint) for each in tolerations):
                nodes &= ~tainted
        return nodes

    @cached_property
    def _taints(self) -> Mapping[Taint, NodeSet]:
        taints = defaultdict[Taint, NodeSet](int)
        for number, node in enumerate(self.nodes):
            for taint in node.taints:
                taints[taint] |= 1 << number
        return taints


def _shifted(text: str) -> int:
    """A 64-bit integer, moved up to be above 0. Any other text is 0."""
    return int(text) + _INT64 + 1 if _INTEGER.fullmatch(text) and -_INT64 <= int(text) < _INT64 else 0
