"""A min-cost flow whose arcs may cost the square of their flow.

The method is primal-dual. Each arc's flow is kept optimal for the present node potentials, and the
resulting surpluses are pushed to the deficits along arcs of zero reduced cost. Squares are solved by
scaling: first as straight segments `step` units long, then as ever shorter ones. Segments of length one
are exact on whole numbers. All arithmetic is on integers, so equal inputs give equal flows.
"""

import heapq
import math
from collections.abc import Hashable

MOST_LOOKS = 20_000_000  # At an edge, in one `solve`.
_SHRINK = 4


class GaveUpError(Exception):
    """The work is counted, not timed, so that every replica gives up on the same networks."""


class Network:
    """Arc `a` has two residual edges: `a` (even) forward, and `a + 1` backward."""

    def __init__(self) -> None:
        self._vertices: dict[Hashable, int] = {}
        self._excess: list[int] = []
        self._potential: list[int] = []
        self._edges: list[list[int]] = []  # By tail.
        self._head: list[int] = []  # This and the next two are by edge.
        self._room: list[int] = []  # Until the cost changes or a bound is reached.
        self._cost: list[int] = []
        self._flow: dict[int, int] = {}  # This and the next are by arc.
        self._shape: dict[int, tuple[int, int, int, int]] = {}  # Low, high, cost of a unit, of the square.
        self._step = 1
        self._looks = 0

    def supply(self, vertex: Hashable, amount: int) -> None:
        self._excess[self._index(vertex)] += amount

    def arc(
        self,
        tail: Hashable,
        head: Hashable,
        bounds: tuple[int, int],
        *,
        unit: int = 0,
        square: int = 0,
        guess: int = 0,
    ) -> int:
        """A flow x within `bounds` costs `unit * x + square * x²`. A good `guess` at x saves time."""
        arc, source, target = len(self._head), self._index(tail), self._index(head)
        if bounds[0] < bounds[1]:
            self._edges[source].append(arc)
            self._edges[target].append(arc + 1)
        self._head += (target, source)
        self._room += (0, 0)
        self._cost += (0, 0)
        self._shape[arc], self._flow[arc] = (*bounds, unit, square), guess
        self._excess[source] -= guess
        self._excess[target] += guess
        return arc

    def guess_potential(self, vertex: Hashable, potential: int) -> None:
        """What the last unit to reach it will cost. A good guess saves time, and any gives an optimum."""
        self._potential[self._index(vertex)] = potential

    def flow(self, arc: int) -> int:
        return self._flow[arc]

    def optimal_range(self, arc: int) -> tuple[int, int]:
        """After `solve`, a flow is optimal exactly if every arc keeps within this range."""
        low, high, unit, square = self._shape[arc]
        gain = self._potential[self._head[arc]] - self._potential[self._head[arc + 1]] - unit
        if not square:
            return (low, high) if gain == 0 else (high, high) if gain > 0 else (low, low)
        # Segment k has the slope square * step * (2k + 1). Fill those below the gain, and any that equals it.
        segments, rest = divmod(gain + square * self._step, 2 * square * self._step)
        most = segments * self._step
        least = most if rest else most - self._step
        return min(max(least, low), high), min(max(most, low), high)

    def solve(self, typical_flow: int = 1) -> None:
        """`typical_flow`, on an arc with a square cost, is where the scaling starts."""
        self._step = _SHRINK ** int(math.log(max(typical_flow, 1), _SHRINK))
        while True:
            self._fit_flows()
            while self._push_surpluses():
                self._raise_potentials()
            if self._step == 1:
                return
            self._step //= _SHRINK

    def _index(self, vertex: Hashable) -> int:
        if vertex not in self._vertices:
            self._vertices[vertex] = len(self._edges)
            self._edges.append([])
            self._excess.append(0)
            self._potential.append(0)
        return self._vertices[vertex]

    def _look_from(self, vertex: int) -> list[int]:
        self._looks += len(edges := self._edges[vertex])
        if self._looks > MOST_LOOKS:
            raise GaveUpError
        return edges

    def _fit_flows(self) -> None:
        for arc, flow in self._flow.items():
            low, high = self.optimal_range(arc)
            change = min(max(flow, low), high) - flow
            self._excess[self._head[arc]] += change
            self._excess[self._head[arc + 1]] -= change
            self._set_flow(arc, flow + change)

    def _set_flow(self, arc: int, flow: int) -> None:
        low, high, up, square = self._shape[arc]
        down = up
        self._flow[arc] = flow
        if square:
            step = self._step
            above, below = flow // step, (flow - 1) // step
            high, low = min(high, (above + 1) * step), max(low, below * step)
            up, down = up + square * step * (2 * above + 1), down + square * step * (2 * below + 1)
        self._room[arc], self._room[arc + 1] = high - flow, flow - low
        self._cost[arc], self._cost[arc + 1] = up, -down

    def _raise_potentials(self) -> None:
        """Dijkstra from all surpluses, after which a path of zero reduced cost leads to every deficit."""
        head, room, cost, potential = self._head, self._room, self._cost, self._potential
        distance: list[float] = [0 if excess > 0 else math.inf for excess in self._excess]
        heap = [(0, vertex) for vertex, excess in enumerate(self._excess) if excess > 0]
        deficits, reached = sum(excess < 0 for excess in self._excess), 0
        while heap and deficits:
            length, vertex = heapq.heappop(heap)
            if length > distance[vertex]:
                continue
            reached = length
            deficits -= self._excess[vertex] < 0
            base = length + potential[vertex]
            for edge in self._look_from(vertex):
                if room[edge] and (via := base + cost[edge] - potential[head[edge]]) < distance[head[edge]]:
                    distance[head[edge]] = via
                    heapq.heappush(heap, (via, head[edge]))
        if deficits:
            raise ValueError("no flow keeps within the bounds")
        for vertex, far in enumerate(distance):
            potential[vertex] += int(min(far, reached))

    def _push_surpluses(self) -> bool:
        """Dinic's maximum flow on the edges of zero reduced cost. True if some surplus is left."""
        head, room, cost, potential = self._head, self._room, self._cost, self._potential
        while sources := [vertex for vertex, excess in enumerate(self._excess) if excess > 0]:
            level = dict.fromkeys(sources, 0)
            onward: dict[int, list[int]] = {}
            for vertex in (queue := list(sources)):
                here, deeper = potential[vertex], level[vertex] + 1
                onward[vertex] = edges = []
                for edge in self._look_from(vertex):
                    if room[edge] and cost[edge] + here == potential[target := head[edge]]:
                        if target not in level:
                            level[target] = deeper
                            queue.append(target)
                        if level[target] == deeper:
                            edges.append(edge)
            if all(self._excess[vertex] >= 0 for vertex in level):
                return True
            for source in sources:
                self._drain(source, onward)
        return False

    def _drain(self, source: int, onward: dict[int, list[int]]) -> None:
        """Push along paths until the source is empty or cut off. Spent edges are dropped from `onward`."""
        head, room, excess = self._head, self._room, self._excess
        path: list[int] = []
        vertex = source
        while excess[source]:
            if excess[vertex] < 0:
                amount = min(excess[source], -excess[vertex], *(room[edge] for edge in path))
                excess[source] -= amount
                excess[vertex] += amount
                for edge in path:
                    if room[edge] == amount:
                        onward[head[edge ^ 1]].pop()
                    arc = edge & ~1
                    self._set_flow(arc, self._flow[arc] + (-amount if edge & 1 else amount))
                path, vertex = [], source
            elif onward[vertex]:
                path.append(onward[vertex][-1])
                vertex = head[path[-1]]
            elif path:
                vertex = head[path.pop() ^ 1]
                onward[vertex].pop()
            else:
                return
