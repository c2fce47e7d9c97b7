"""Runs many seeds on every core, or replays one with its history: `python -m tests.simulation --help`."""

import gc
import logging
import multiprocessing
import time
from functools import partial

import click

from tests.simulation.binder.scenario import BinderScenario
from tests.simulation.groups.scenario import GroupScenario
from tests.simulation.promises import describe
from tests.simulation.scenario import Scenario, replay_command

_SCENARIOS = {"partitions": Scenario, "groups": GroupScenario, "binder": BinderScenario}
_SEEDS = {"partitions": 10_000, "groups": 2_000, "binder": 2_000}


def _prepare_worker():
    logging.disable()
    gc.freeze()
    gc.set_threshold(50_000)


def _attempt(name, seed):
    started, failure = time.process_time(), None
    try:
        _SCENARIOS[name](seed).run()
    except Exception as error:
        failure = f"seed {seed}: {error!r}\n  replay: {replay_command(seed, name)}"
    return failure, time.process_time() - started


def _soak(pool, name, seeds):
    failures, cpu = 0, 0
    for failure, spent in pool.imap(partial(_attempt, name), seeds, chunksize=10):
        cpu += spent
        if failure:
            failures += 1
            click.echo(failure)
    click.echo(
        f"{name}: {len(seeds)} seeds, {failures} failed, {1000 * cpu / len(seeds):.0f} ms of CPU a seed"
    )
    return failures


@click.command()
@click.option("--seeds", type=click.IntRange(1), help=f"How many to run. By default, {_SEEDS}.")
@click.option("--first", type=click.IntRange(0), default=0, show_default=True, help="The seed to start at.")
@click.option("--replay", type=click.IntRange(0), help="Run this seed alone, and print every write.")
@click.option("--scenario", "only", type=click.Choice(list(_SCENARIOS)), help="Run no other, or replay this.")
def main(seeds, first, replay, only):
    """Check the promises of the controller and the binder in a simulated cluster."""
    if replay is not None:
        logging.disable()
        scenario = _SCENARIOS[only or "partitions"](replay)
        try:
            scenario.run()
        finally:
            click.echo("\n".join([str(scenario.world.settings), *map(describe, scenario.world.api.history)]))
        return
    with multiprocessing.Pool(initializer=_prepare_worker) as pool:
        failures = [
            _soak(pool, name, range(first, first + (seeds or _SEEDS[name])))
            for name in ([only] if only else _SCENARIOS)
        ]
    raise SystemExit(any(failures))


if __name__ == "__main__":
    main()
