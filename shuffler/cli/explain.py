"""`shuffler explain`."""

from collections.abc import Sequence
from typing import Any

import click

from shuffler.cli import options
from shuffler.errors import InputError
from shuffler.settings import Settings


@click.command()
@click.argument("node", metavar="NODE|pod/NAME")
@click.option("-n", "--namespace", metavar="NAME", help="Of the pod. Without it: the context's.")
@options.looking
@click.pass_obj
def explain(registry: Any, /, node: str, output: str, namespace: str | None = None, **flags: Any) -> None:
    """Say why a node has its owner and whether it stays, or why a pod waits. Writes nothing."""
    kind, _, name = node.partition("/")
    if "/" in node and kind.lower() in ("pod", "pods", "po"):
        _explain_pod(registry, name, namespace, output, **flags)
    else:
        _explain_node(registry, node.removeprefix("node/"), output, **flags)


def _explain_pod(
    registry: Any,
    name: str,
    namespace: str | None,
    output: str,
    *,
    files: Sequence[str],
    kubeconfig: str | None,
    context: str | None,
    **flags: Any,
) -> None:
    from shuffler.cli.connection import with_client
    from shuffler.cli.output import print_facts, print_json, print_table, printable, warn
    from shuffler.inspection.pod_explanation import explain_pod

    if files:
        raise InputError("pods are not read from files; leave out -f to ask the cluster")
    if "/" in name:  # As a loan's annotation writes it.
        namespace, _, name = name.partition("/")
    found = with_client(
        kubeconfig,
        context,
        lambda client: explain_pod(client, Settings(**flags), registry, namespace or client.namespace, name),
    )
    warn(found.warnings)
    if output == "json":
        print_json(found)
        return
    adopted = found.scheduler not in (None, found.scheduler_name)
    print_facts(
        {
            "Pod": found.pod,
            "Scheduler": found.scheduler_name + f", served by {found.scheduler}" * adopted,
            "Group": found.group,
            "State": found.state,
            "Message": found.message,
        }
    )
    if found.objections:
        print_table([{"nodes": count, "why not": f"it {why}"} for why, count in found.objections.items()])
        click.echo()
    click.echo(printable(found.conclusion))


def _explain_node(registry: Any, node: str, output: str, **flags: Any) -> None:
    from shuffler.cli.looking import look
    from shuffler.cli.output import print_facts, print_json, print_table, printable, warn
    from shuffler.inspection import explanation
    from shuffler.inspection.what_if import WhatIf, require
    from shuffler.kube.wire import format_time

    ahead = look(registry, WhatIf(), **flags)
    machine = ahead.survey.nodes[require("node", node, ahead.survey.nodes)]
    found = explanation.explain(
        machine.primary,
        ahead.decisions[machine.name],
        ahead.ledger,
        ahead.review.snapshot.states,
        refusal=ahead.review.exact.refusal,
    )
    warn(ahead.warnings())
    if output == "json":
        print_json(found)
        return
    last, handoff, loan = found.last_move, found.handoff, found.loan
    facts = {
        "Node": found.node,
        "Owner": found.owner,
        **(
            {"Loan": f"from {loan.home}, for pod {loan.pod}, until {format_time(loan.until)}"} if loan else {}
        ),
        "Last move": last and f"{last.time}, from {last.source or 'no owner'} ({last.reason}): {last.cause}",
        "Pool": found.pool,
        "Handoff": handoff
        and f"{handoff.phase}, from {handoff.source} to {handoff.target} (id {handoff.id})",
        "States": f"from {ahead.survey.state_source}",
    }
    print_facts(facts)
    print_table(
        [
            {"scheduler": row.scheduler, "state": row.state}
            # The space keeps any plugin's name apart from the other headings.
            | {f"{plugin} ": verdict for plugin, verdict in row.verdicts.items()}
            | {"score": row.score, "eligible": "yes" if row.eligible else "no"}
            for row in found.schedulers
        ],
        "No schedulers.",
    )
    click.echo(f"\n{printable(found.conclusion)}")
