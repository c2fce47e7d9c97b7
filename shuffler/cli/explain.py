"""`shuffler explain`."""

from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from shuffler.cli import options
from shuffler.errors import InputError

if TYPE_CHECKING:
    from shuffler.inspection.configuration import Given
    from shuffler.inspection.forecast import Forecast
    from shuffler.inspection.pod_explanation import PodExplanation
    from shuffler.kube.client import Client


@click.command()
@click.argument("node", metavar="NODE|pod/NAME")
@click.option(
    "-n",
    "--namespace",
    metavar="NAME",
    help="Of the pod. Without it: the context's. With a node, short for --leader-elect-namespace.",
)
@options.lease_namespace_in_full
@options.looking
@click.pass_obj
def explain(
    registry: Any,
    /,
    node: str,
    files: list[str],
    kubeconfig: str | None,
    context: str | None,
    output: str,
    namespace: str | None = None,
    **flags: Any,
) -> None:
    """Say why a node has its owner and whether it stays, or why a pod waits. Writes nothing.

    In a node's table, "score 5 -> 50" is a plugin's raw score and then the weighted one, and "-" means that
    the plugin was not asked. An extender that overrode it is named in parentheses.
    """
    from shuffler.cli.connection import with_client
    from shuffler.cli.looking import look
    from shuffler.inspection.what_if import WhatIf
    from shuffler.spelling import kind_and_name

    kind, name = kind_and_name(node)
    if kind == "pod":
        if files:
            raise InputError("pods are not read from files; leave out -f to ask the cluster")
        if "/" in name:  # As a loan's annotation writes it.
            namespace, _, name = name.partition("/")
        given = options.given(flags, registry)
        _print_pod(with_client(kubeconfig, context, lambda c: _ask(c, given, namespace, name)), output)
    else:
        given = options.given(flags, registry, leader_elect_namespace=namespace)
        _print_node(look(given, WhatIf(), files, kubeconfig, context), name, output)


async def _ask(client: "Client", given: "Given", namespace: str | None, name: str) -> "PodExplanation":
    from shuffler.inspection.forecast import forecast
    from shuffler.inspection.pod_explanation import explain_pod
    from shuffler.inspection.pods import read_pods
    from shuffler.inspection.survey import surveyed

    async def look() -> "Forecast":
        found, configuration = await surveyed(client, given)
        return await forecast(replace(found, pods=await read_pods(client, found)), configuration.policy)

    async with aclosing(given):
        return await explain_pod(client, namespace or client.namespace, name, look)


def _print_pod(found: "PodExplanation", output: str) -> None:
    from shuffler.cli.output import DOCUMENTS, print_document, print_facts, print_table, printable, warn

    warn(found.warnings)
    if output in DOCUMENTS:
        print_document(found, output)
        return
    adopted = found.scheduler not in (None, found.scheduler_name)
    print_facts(
        {
            "Pod": found.pod,
            "Scheduler": found.scheduler_name + f", served by {found.scheduler}" * adopted,
            **({"Group": found.group, "State": found.state} if found.scheduler else {}),
            "Message": found.message,
        }
    )
    if found.objections:
        print_table([{"nodes": count, "why not": f"it {why}"} for why, count in found.objections.items()])
        click.echo()
    click.echo(printable(found.conclusion))


def _print_node(ahead: "Forecast", name: str, output: str) -> None:
    from shuffler.cli.output import DOCUMENTS, print_document, print_facts, print_table, printable, warn
    from shuffler.inspection.explanation import explain_node
    from shuffler.inspection.what_if import require
    from shuffler.units import format_time

    found = explain_node(ahead, require("node", name, ahead.survey.nodes, "; for a pod, write pod/NAME"))
    warn(ahead.warnings())
    if output in DOCUMENTS:
        print_document(found, output)
        return
    last, handoff, loan = found.last_move, found.handoff, found.loan
    no_effect = f", which has no effect: {found.pin_problem}" if found.pin_problem else ""
    facts = {
        "Node": found.node,
        "Owner": found.owner,
        **(
            {"Loan": f"from {loan.home}, for pod {loan.pod}, until {format_time(loan.until)}"} if loan else {}
        ),
        **({"Pin": found.pin + no_effect} if found.pin else {}),
        "Last move": last and f"{last.time}, from {last.source or 'no owner'} ({last.reason}): {last.cause}",
        "Pool": found.pool,
        "Handoff": handoff
        and f"{handoff.phase}, from {handoff.source} to {handoff.target} (id {handoff.id})",
        "States": f"from {ahead.survey.state_source}",
        "Policy": ahead.survey.provenance.source,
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
    if output == "wide" and found.trace:
        click.echo()
        print_table(found.trace, without=("failed",))
    click.echo(f"\n{printable(found.conclusion)}")
