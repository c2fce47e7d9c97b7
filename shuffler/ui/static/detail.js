// The dialog that explains one node, or one past decision.

import { ask, byId, element, fill, folded, paragraph, table } from "./dom.js";

function open(title, load) {
  byId("detail-title").textContent = title;
  const dialog = document.querySelector("dialog");
  const opener = document.activeElement.id; // It may have been redrawn by the time the dialog closes.
  dialog.onclose = () => opener && byId(opener)?.focus();
  dialog.showModal();
  fill(byId("detail"), load);
}

function verdicts({ schedulers, trace }) {
  const plugins = Object.keys(schedulers[0]?.verdicts ?? {});
  const rows = schedulers.map((s) => [s.scheduler, s.state, ...plugins.map((p) => s.verdicts[p]), s.score, s.eligible ? "yes" : "no"]);
  const steps = trace.map((s) => [s.plugin, s.point, s.scheduler, s.verdict, s.score, s.override]);
  return [
    table(["Scheduler", "State now", ...plugins, "Score", "Eligible"], rows),
    folded("Trace", table(["Plugin", "Point", "Scheduler", "Verdict", "Final score", "Extender"], steps)),
  ];
}

export function showNode(name) {
  open(name, async () => {
    const node = await ask("node", { name });
    const { lastMove: last, handoff, loan } = node;
    const facts = {
      Owner: node.owner,
      ...(loan && { Loan: `from ${loan.home}, for pod ${loan.pod}, until ${loan.until}` }),
      "Last move": last && `${last.time}, from ${last.from || "no owner"} (${last.reason}): ${last.cause}`,
      Pool: node.pool,
      Handoff: handoff && `${handoff.phase}, from ${handoff.from} to ${handoff.to}`,
    };
    const list = Object.entries(facts).flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
    return [paragraph(node.conclusion), element("dl", {}, ...list), ...verdicts(node)];
  });
}

export function showDecision({ number, node, to, cause }) {
  open(`${node} moved to ${to}`, async () => [paragraph(`Cause: ${cause}`), ...verdicts(await ask("decision", { number }))]);
}
