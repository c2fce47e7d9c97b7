"""The ledger's indexes agree with a plain model under any order of changes."""

import random
from collections import Counter

import pytest

from maintainer import EnqueueReason, Group, Ledger, Move
from maintainer.ledger import CONTROL_PLANE


@pytest.mark.parametrize("seed", range(20))
def test_partitions_count_pending_moves_and_sizes_do_not(seed):
    rng, ledger, owners, targets = random.Random(seed), Ledger(), {}, {}
    for _ in range(300):
        node, scheduler = f"n{rng.randrange(12)}", rng.choice(["a", "b", "c", None])
        match rng.choice(["own", "move", "group", "remove"]):
            case "own":
                ledger.set_owner(node, scheduler)
                if owners.get(node, "") != scheduler:
                    targets.pop(node, None)
                owners[node] = scheduler
            case "move" if node in owners:
                ledger.set_move(node, scheduler and Move(scheduler, EnqueueReason.TOO_MANY_NODES, ""))
                targets.pop(node, None)
                if scheduler not in (None, owners[node]):
                    targets[node] = scheduler
            case "group" if node in owners:
                ledger.set_group(node, Group((rng.choice(["x", "y", CONTROL_PLANE]),)))
            case "remove":
                ledger.remove(node)
                owners.pop(node, None)
                targets.pop(node, None)
        assert dict(ledger.sizes) == Counter(owners.values())
        assert {name: move.target for name, move in ledger.moves.items()} == targets
        assert {n: owner for (_, owner), names in ledger.cells.items() for n in names} == owners | targets
        assert dict(ledger.loads) == Counter((owners | targets).values())
        assert dict(ledger.pool_loads) == Counter(
            (ledger.group(n).pool, o) for n, o in (owners | targets).items()
        )
        assert dict(ledger.control_plane_loads) == Counter(
            o for n, o in (owners | targets).items() if CONTROL_PLANE in ledger.group(n).pool
        )


@pytest.mark.parametrize("seed", range(10))
def test_a_node_that_is_lent_or_about_to_be_counts_for_its_home(seed):
    rng, ledger, owners, homes, moves = random.Random(seed), Ledger(), {}, {}, {}
    of_loans = [EnqueueReason.POD_UNSCHEDULABLE, EnqueueReason.LOAN_ENDED]
    for _ in range(300):
        node, scheduler = f"n{rng.randrange(6)}", rng.choice(["a", "b", "c", None])
        match rng.choice(["own", "move", "move", "home", "home", "remove"]):
            case "own":
                ledger.set_owner(node, scheduler)
                if owners.get(node, "") != scheduler:
                    moves.pop(node, None)
                    homes.pop(node, None)
                owners[node] = scheduler
            case "move" if node in owners:
                move = scheduler and Move(scheduler, rng.choice([*of_loans, EnqueueReason.NOT_ELIGIBLE]), "")
                ledger.set_move(node, move)
                moves.pop(node, None)
                if scheduler not in (None, owners[node]):
                    moves[node] = move
            case "home" if owners.get(node) not in (None, scheduler):
                ledger.set_home(node, scheduler)
                homes.pop(node, None)
                if scheduler:
                    homes[node] = scheduler
            case "remove":
                ledger.remove(node)
                for table in (owners, homes, moves):
                    table.pop(node, None)
        targets = {name: move.target for name, move in moves.items() if move.reason not in of_loans}
        destinations = owners | homes | targets
        assert (ledger.homes, ledger.moves, ledger.moves_of_shares) == (homes, moves, len(targets))
        assert dict(ledger.lent) == Counter(homes.values())
        assert dict(ledger.borrowed) == Counter(owners[name] for name in homes)
        assert dict(ledger.sizes) == Counter(owners.values())
        assert dict(ledger.loads) == Counter(destinations.values())
        assert {n: owner for (_, owner), names in ledger.cells.items() for n in names} == destinations
