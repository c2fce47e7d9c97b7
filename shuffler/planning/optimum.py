"""The best assignment of counts: the fairest totals, then the fairest pools, then the fewest moves.

Each is a min-cost flow, confined to the optima of the one before. Nodes flow through

    lot ──► (pool, team) ──► (pool, scheduler) ──► scheduler ──► sink

where a *lot* holds the nodes of one pool that the same schedulers may take, and a *team* holds the
schedulers that may take the same lots. Teams keep the network small when many schedulers are alike.
"""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from maintainer import Pool
from shuffler.planning.flow import Network

_Arc = tuple[Hashable, Hashable]
_Ranges = dict[_Arc, tuple[int, int]]
_Team = tuple[str, ...]

_SINK = None


@dataclass(frozen=True, slots=True)
class Lot:
    pool: Pool
    takers: frozenset[str]  # Never empty.
    size: int
    held: Mapping[str, int]  # How many of its nodes each of the takers owns now.


def assign(lots: Sequence[Lot], weights: Mapping[str, int]) -> list[dict[str, int]]:
    """For each lot, how many of its nodes each scheduler is to own."""
    return _Problem(lots, weights).solve() if lots else []


class _Problem:
    def __init__(self, lots: Sequence[Lot], weights: Mapping[str, int]) -> None:
        self._lots = lots
        self._total = sum(lot.size for lot in lots)
        multiple = math.lcm(*weights.values())  # Keeps the costs of nodes² / weight whole.
        self._price = {name: multiple // weights[name] for name in sorted(weights)}
        choices = list(dict.fromkeys(lot.takers for lot in lots if len(lot.takers) > 1))
        alike: dict[tuple[bool, ...], list[str]] = {}
        for name in self._price:
            alike.setdefault(tuple(name in takers for takers in choices), []).append(name)
        self._team = {name: team for team in map(tuple, alike.values()) for name in team}
        teams = list(dict.fromkeys(self._team.values()))
        self._teams = {takers: [team for team in teams if team[0] in takers] for takers in choices}

    def solve(self) -> list[dict[str, int]]:
        return self._fewest_moves(self._fairest_pools(self._fairest_totals()))

    def _fairest_totals(self) -> _Ranges:
        """Pools play no part here, so lots with the same takers are one."""
        network, arcs, anything = Network(), {}, (0, self._total + 1)
        sizes = Counter[frozenset[str]]()
        for lot in self._lots:
            sizes[lot.takers] += lot.size
        for takers, size in sizes.items():
            network.supply(takers if len(takers) > 1 else min(takers), size)
            for team in self._teams.get(takers, ()):
                arcs[takers, team] = network.arc(takers, team, anything)
        ends: dict[_Arc, int] = {}
        for name, price in self._price.items():
            ends[self._team[name], name] = network.arc(self._team[name], name, anything)
            ends[name, _SINK] = network.arc(name, _SINK, anything, square=price)
        network.supply(_SINK, -self._total)
        network.solve(self._total // len(self._price))
        return {key: network.optimal_range(arc) for key, arc in (*arcs.items(), *ends.items())}

    def _fairest_pools(self, totals: _Ranges) -> _Ranges:
        network, arcs = Network(), dict[_Arc, int]()
        entered: dict[tuple[Hashable, _Team], None] = {}
        cells: dict[tuple[Hashable, str], None] = {}
        for index, lot in enumerate(self._lots):
            if len(lot.takers) == 1:
                cells[lot.pool, min(lot.takers)] = None
            network.supply(self._entry(index), lot.size)
            for team in self._teams.get(lot.takers, ()):
                if (bounds := totals[lot.takers, team])[1]:
                    entered[lot.pool, team] = None
                    arcs[index, (lot.pool, team)] = network.arc(index, (lot.pool, team), bounds)
        for pool, team in entered:
            for name in team:
                if (bounds := totals[team, name])[1]:
                    cells[pool, name] = None
                    arcs[(pool, team), (pool, name)] = network.arc((pool, team), (pool, name), bounds)
        for cell in cells:
            name = cell[1]
            arcs[cell, name] = network.arc(cell, name, (0, self._total + 1), square=self._price[name])
        for name in self._price:
            arcs[name, _SINK] = network.arc(name, _SINK, totals[name, _SINK])
        network.supply(_SINK, -self._total)
        network.solve(self._total // len(cells))
        return {key: network.optimal_range(arc) for key, arc in arcs.items()}

    def _fewest_moves(self, ranges: _Ranges) -> list[dict[str, int]]:
        """A node that goes by way of a team moves, and costs 1. One that stays has a free arc."""
        network, stays, arcs = Network(), {}, {}
        for (tail, head), bounds in ranges.items():
            if bounds[1]:
                arcs[tail, head] = network.arc(tail, head, bounds, unit=isinstance(tail, int))
        for index, lot in enumerate(self._lots):
            network.supply(self._entry(index), lot.size)
            for name, held in lot.held.items():
                via, cell = (lot.pool, self._team[name]), (lot.pool, name)
                if (index, via) in arcs and (via, cell) in arcs:
                    stays[index, name] = network.arc(index, cell, (0, held), guess=held)
        network.supply(_SINK, -self._total)
        network.solve()

        shares = [Counter({min(lot.takers): lot.size} if len(lot.takers) == 1 else ()) for lot in self._lots]
        for (index, name), arc in stays.items():
            shares[index][name] += network.flow(arc)
        # Anyone in a team may take any of its lots, so they can be dealt out in any order.
        flows = Counter({key: network.flow(arc) for key, arc in arcs.items()})
        for index, lot in enumerate(self._lots):
            for team in self._teams.get(lot.takers, ()):
                left = flows[index, (lot.pool, team)]
                for name in team if left else ():
                    dealt = min(left, flows[(lot.pool, team), (lot.pool, name)])
                    flows[(lot.pool, team), (lot.pool, name)] -= dealt
                    shares[index][name] += dealt
                    left -= dealt
        return [dict(+share) for share in shares]

    def _entry(self, index: int) -> Hashable:
        """A lot that only one scheduler may take has no choice to make, and does not split the teams."""
        lot = self._lots[index]
        return index if len(lot.takers) > 1 else (lot.pool, min(lot.takers))
