"""`shuffler status`."""

from typing import TYPE_CHECKING, Any

import click

from shuffler.cli import options
from shuffler.settings import Settings

if TYPE_CHECKING:
    from shuffler.inspection.status import Status


@click.command()
@options.cluster
@options.liveness
@options.lease_namespace
@options.policy
@options.output
@click.pass_obj
def status(registry: Any, /, kubeconfig: str | None, context: str | None, output: str, **flags: Any) -> None:
    """Show each scheduler's state, nodes and target, and its loans and pending pods."""
    from shuffler.cli.connection import with_client
    from shuffler.cli.output import print_json, print_table, printable, warn
    from shuffler.inspection.status import status_of

    seen = with_client(kubeconfig, context, lambda client: status_of(client, Settings(**flags), registry))
    found, summary, rows = seen.survey, seen.summary, _rows(seen)
    warn(found.warnings)
    if output == "json":
        print_json(
            {
                "schedulers": rows,
                "nodes": len(found.nodes),
                "unowned": summary.unowned,
                "stateSource": found.state_source,
                "leader": found.leader,
                "paused": found.pause,
            }
            | ({"pendingPods": +seen.pending_states} if seen.pending_states else {})
            | ({"strandedPods": seen.stranded} if seen.stranded else {})
        )
        return
    print_table(rows, "No Scheduler objects. Apply one to add a partition.")
    click.echo(f"\n{len(found.nodes)} nodes, {summary.unowned} without a live owner.")
    if states := ", ".join(
        f"{n} {state.replace('_', ' ')}" for state, n in seen.pending_states.most_common()
    ):
        click.echo(f"Pending pods in groups: {states}. See `shuffler explain pod/NAME`.")
    if seen.stranded:
        click.echo(
            f"Unschedulable pods that fit another partition: {seen.stranded}. "
            "A group would help: give the Schedulers the same spec.group."
        )
    click.echo(f"States are from {printable(found.state_source)}.")
    if found.pause:
        click.echo(f"{found.pause.meaning}. End it with `shuffler resume`.")


def _rows(seen: "Status") -> list[dict[str, object]]:
    """Columns that would say nothing are left out."""
    groups = {name: each.spec.group for name, each in seen.survey.schedulers.items() if each.spec.group}
    rows: list[dict[str, object]] = []
    for each in seen.summary.partitions:
        name = each.name
        rows.append({"name": name, "state": each.state, "nodes": each.nodes, "target": each.target})
        if groups or seen.lent:
            rows[-1] |= {"group": groups.get(name), "lent": seen.lent[name], "borrowed": seen.borrowed[name]}
        if seen.survey.pods and (groups or seen.pending.total()):
            rows[-1] |= {"pending": seen.pending[name], "unschedulable": seen.unschedulable[name]}
    return rows
