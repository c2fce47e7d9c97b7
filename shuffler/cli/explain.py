"""`shuffler explain`."""

from typing import Any

import click

from shuffler.cli import options


@click.command()
@click.argument("node")
@options.looking
@click.pass_obj
def explain(registry: Any, /, node: str, output: str, **flags: Any) -> None:
    """Say why a node has its owner, and whether it stays. Writes nothing."""
    from shuffler.cli.looking import look
    from shuffler.cli.output import print_json, print_table, printable, warn
    from shuffler.inspection import explanation
    from shuffler.inspection.what_if import WhatIf, require

    ahead = look(registry, WhatIf(), **flags)
    machine = ahead.survey.nodes[require("node", node.removeprefix("node/"), ahead.survey.nodes)]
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
    last, handoff = found.last_move, found.handoff
    facts = {
        "Node": found.node,
        "Owner": found.owner,
        "Last move": last and f"{last.time}, from {last.source or 'no owner'} ({last.reason}): {last.cause}",
        "Pool": found.pool,
        "Handoff": handoff
        and f"{handoff.phase}, from {handoff.source} to {handoff.target} (id {handoff.id})",
        "States": f"from {ahead.survey.state_source}",
    }
    click.echo("".join(f"{name + ':':<11}{printable(value or '-')}\n" for name, value in facts.items()))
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
