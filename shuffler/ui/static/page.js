// Polls the controller once a second while the page is visible, and wires up the two forms.

import { showDecision, showNode } from "./detail.js";
import { ask, byId, element, fill, folded, link, number, paragraph, table, update } from "./dom.js";
import { drawMap } from "./map.js";

const MOST_POOL_ROWS = 1000;
const MARKS = { Active: "●", Unknown: "?", Draining: "↓", Inactive: "✕" };

function status({ leading, leader, dryRun, paused, problem, nodes, unowned, imbalance, refusal }) {
  if (problem) return [`Not ready: ${problem}`, true];
  if (!leading) return [`This replica is a standby. ${leader ? `The leader is ${leader}.` : "No replica leads."} Only the leader knows targets, pools and decisions.`, true];
  const figures = `${number(nodes)} nodes, ${number(unowned)} without a live owner, ${number(imbalance)} moves to make.`;
  return [`${dryRun ? "Dry run." : paused ? `Paused (${paused}).` : "Leading."} ${figures}${refusal ? ` No node moves for fairness: ${refusal}.` : ""}`, Boolean(paused || refusal)];
}

function bar(nodes, target, largest) {
  const filled = element("span");
  const mark = element("i", { hidden: target === null });
  filled.style.width = `${(98 * nodes) / largest}%`;
  mark.style.left = `${(98 * target) / largest}%`;
  return element("div", { className: "bar", ariaHidden: "true" }, filled, mark);
}

function partitions(schedulers) {
  if (!schedulers.length) return paragraph("No Scheduler objects. Apply one to add a partition.", "note");
  const largest = Math.max(1, ...schedulers.flatMap((s) => [s.nodes, s.target]));
  const rows = schedulers.map((s) => [
    s.name,
    element("span", { className: s.state }, `${MARKS[s.state]} ${s.description.slice(`${s.name} is `.length)}`),
    s.heartbeatAge === null ? null : `${Math.round(s.heartbeatAge)} s ago`,
    number(s.nodes),
    number(s.target),
    bar(s.nodes, s.target, largest),
  ]);
  return table(["Scheduler", "State", "Last beat", "Nodes", "Target", "Nodes against target"], rows);
}

const PENDING = { queued: "Queued", waiting_for_loan: "Waiting for a loan", fits_nowhere: "Fit nowhere", orphaned: "Orphaned" };

function members(schedulers) {
  const pods = ({ pending }) => Object.keys(PENDING).map((state) => number(pending && (pending[state] ?? 0)));
  const rows = schedulers.map((s) => [s.name, s.group, number(s.lent), number(s.borrowed), ...pods(s)]);
  return table(["Member", "Group", "Lent", "Borrowed", ...Object.values(PENDING)], rows);
}

function loans(entries) {
  if (!entries.length) return paragraph("No node is lent.", "note");
  const rows = entries.map((l) => [link(l.node, () => showNode(l.node), `loan-${l.node}`), l.home, l.borrower, l.pod, new Date(l.until).toLocaleTimeString()]);
  return table(["Node", "Home", "Borrower", "For pod", "Until"], rows);
}

function drawGroups({ schedulers, loans: entries, loanCount, loansProblem }) {
  const shown = schedulers.filter((s) => s.group || s.lent || s.borrowed).map(({ name, group, lent, borrowed, pending }) => ({ name, group, lent, borrowed, pending }));
  byId("groups").hidden = !shown.length;
  byId("loans-problem").textContent = loansProblem ? `Nothing is lent or returned: ${loansProblem}` : "";
  byId("more-loans").textContent = loanCount > entries.length ? `These are ${entries.length} of ${number(loanCount)} loans.` : "";
  update(byId("members"), shown, members);
  update(byId("loans"), entries, loans);
}

function decisions(entries) {
  if (!entries.length) return paragraph("This replica has moved no node yet.", "note");
  const rows = entries.map((d) => [
    new Date(d.time).toLocaleTimeString(),
    link(d.node, () => showDecision(d), `decision-${d.number}`),
    d.from,
    d.to,
    d.reason,
    d.cause,
  ]);
  return table(["Time", "Node", "From", "To", "Reason", "Cause"], rows);
}

function say(text, warning) {
  if (byId("status").textContent !== text) Object.assign(byId("status"), { textContent: text, className: warning ? "warning" : "" });
}

async function poll() {
  try {
    if (document.hidden) return;
    const overview = await ask("overview");
    say(...status(overview));
    update(byId("partitions"), overview.schedulers, partitions);
    update(byId("decisions"), overview.decisions, decisions);
    drawGroups(overview);
    drawMap(overview.map, overview.nodes);
  } catch (error) {
    say(`No answer from the controller (${error.message}). What is shown may be out of date.`, true);
  } finally {
    setTimeout(poll, 1000);
  }
}

byId("search").onsubmit = (event) => {
  event.preventDefault();
  const q = new FormData(event.target).get("q");
  fill(byId("matches"), async () => {
    const { total, names } = await ask("search", { q });
    if (total === 1) showNode(names[0]);
    const heading = `Matching nodes: ${number(total)}${total > names.length ? `, of which the first ${names.length}` : ""}`;
    return [heading, ...names.map((name) => link(name, () => showNode(name)))];
  });
};

byId("what-if").onsubmit = (event) => {
  event.preventDefault();
  const words = ([key, text]) => text.split(/[\s,]+/).filter(Boolean).map((word) => [key, word]);
  const changes = [...new FormData(event.target)].flatMap(words);
  fill(byId("plan"), async () => {
    const plan = await ask("plan", changes);
    const sizes = table(["Scheduler", "State", "Nodes", "Would have"], plan.schedulers.map((s) => [s.name, s.state, number(s.nodes), number(s.target)]));
    const pools = plan.pools.slice(0, MOST_POOL_ROWS).map((p) => [p.pool, p.scheduler, number(p.nodes), number(p.target)]);
    const moves = plan.moves.map((m) => [m.node, m.from, m.to, m.reason]);
    return [
      paragraph(`Moves: ${number(plan.moveCount)}${plan.moveCount && plan.cause ? `, because ${plan.cause}` : ""}.`),
      ...plan.warnings.map((warning) => paragraph(warning, "warning")),
      element("div", { className: "scroll" }, sizes),
      pools.length && folded(plan.pools.length > pools.length ? `By pool, the first ${number(pools.length)} rows` : "By pool", table(["Pool", "Scheduler", "Nodes", "Would have"], pools)),
      moves.length && folded(plan.moveCount > moves.length ? `The first ${moves.length} moves` : "The moves", table(["Node", "From", "To", "Reason"], moves)),
    ].filter(Boolean);
  });
};

poll();
