"""`shuffler explain`."""

from functools import partial
from typing import Any

import click

from shuffler.api.objects import Liveness
from shuffler.cli import options
from shuffler.cli.looking import look
from shuffler.cli.output import DOCUMENTS, echo, print_document, print_facts, print_table, warn
from shuffler.inspection.forecast import forecast
from shuffler.inspection.pod_explanation import explain_pod
from shuffler.inspection.what_if import require
from shuffler.spelling import kind_and_name, printable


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
def explain(node: str, namespace: str | None, output: str, **flags: Any) -> None:
    """Say why a node has its owner and whether it stays, or why a pod waits. Writes nothing.

    In a node's table, "score 5 -> 50" is a plugin's raw score and then the weighted one, and "-" means that
    the plugin was not asked. An extender that overrode it is named in parentheses.

    To explain a pod, you must be allowed to list the pods of its namespace.
    """
    kind, name = kind_and_name(node)
    if kind == "pod" and "/" in name:  # As the binder's messages write it.
        namespace, _, name = name.partition("/")
    (_explain_pod if kind == "pod" else _explain_node)(namespace, name, output, flags)


def _explain_pod(namespace: str | None, name: str, output: str, flags: dict[str, Any]) -> None:
    found = look(partial(explain_pod, namespace=namespace, name=name), flags, pods=True)
    warn(each for each in found.warnings if each not in found.conclusion)
    if output in DOCUMENTS:
        print_document(found, output)
        return
    adopted = f", served by {found.scheduler}" * (found.scheduler not in (None, found.scheduler_name))
    stopped = f", {found.liveness}" * (found.liveness not in (None, Liveness.RUNNING))
    state = f" ({found.scheduler_state}{stopped})" if found.scheduler else ""
    optional = {"Group": found.group, "Routed": found.routing, "State": found.state}
    print_facts(
        {"Pod": found.pod, "Scheduler": found.scheduler_name + adopted + state}
        | {name: value for name, value in optional.items() if value}
        | {"Message": found.message}
    )
    echo(printable(found.conclusion))


def _explain_node(namespace: str | None, name: str, output: str, flags: dict[str, Any]) -> None:
    ahead = look(lambda found, _: forecast(found), flags, leader_elect_namespace=namespace)
    found = ahead.explain(require("node", name, ahead.survey.nodes, "; for a pod, write pod/NAME"))
    warn(ahead.warnings())
    if output in DOCUMENTS:
        print_document(found, output)
        return
    last, handoff = found.last_move, found.handoff
    no_effect = f", which has no effect: {found.pin_problem}" if found.pin_problem else ""
    facts = {
        "Node": found.node,
        "Owner": found.owner,
        **({"Group": found.group} if found.group else {}),
        **({"Pin": found.pin + no_effect} if found.pin else {}),
        "Last move": last and f"{last.time}, from {last.source or 'no owner'} ({last.reason}): {last.cause}",
        "Pool": found.pool,
        "Handoff": handoff
        and f"{handoff.phase}, from {handoff.source} to {handoff.target} (id {handoff.id})",
        "States": f"from {ahead.survey.state_source}",
        "Policy": ahead.survey.configuration.source,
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
        echo()
        print_table(found.trace, without=("failed",))
    echo(f"\n{printable(found.conclusion)}")
