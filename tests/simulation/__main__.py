"""Runs many seeds on every core, or replays one with its history: `python -m tests.simulation --help`."""

import gc
import logging
import multiprocessing
import time

import click

from tests.simulation.promises import describe
from tests.simulation.scenario import Scenario, replay_command


def _prepare_worker():
    logging.disable()
    gc.freeze()
    gc.set_threshold(50_000)


def _attempt(seed):
    started, failure = time.process_time(), None
    try:
        Scenario(seed).run()
    except Exception as error:
        failure = f"seed {seed}: {error!r}\n  replay: {replay_command(seed)}"
    return failure, time.process_time() - started


@click.command()
@click.option("--seeds", type=click.IntRange(1), default=10_000, show_default=True, help="How many to run.")
@click.option("--first", type=click.IntRange(0), default=0, show_default=True, help="The seed to start at.")
@click.option("--replay", type=click.IntRange(0), help="Run this seed alone, and print every write.")
def main(seeds, first, replay):
    """Check the controller's promises in a simulated cluster."""
    if replay is not None:
        logging.disable()
        scenario = Scenario(replay)
        try:
            scenario.run()
        finally:
            click.echo("\n".join([str(scenario.world.settings), *map(describe, scenario.world.api.history)]))
        return
    failures, cpu = 0, 0
    with multiprocessing.Pool(initializer=_prepare_worker) as pool:
        for failure, spent in pool.imap(_attempt, range(first, first + seeds), chunksize=10):
            cpu += spent
            if failure:
                failures += 1
                click.echo(failure)
    click.echo(f"{seeds} seeds, {failures} failed, {1000 * cpu / seeds:.0f} ms of CPU a seed")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
