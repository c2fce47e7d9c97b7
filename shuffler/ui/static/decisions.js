// The last moves.

import { NO_DETAIL, link } from "./address.js";
import { byId, inUse, paragraph, patch, table } from "./dom.js";
import { clock } from "./format.js";

const key = (decision) => `${decision.number} ${decision.time}`;
let shown = [];

// A rebalance pushes a row off the list within a second. One that the reader is using stays at the end.
export function drawDecisions({ decisions }) {
  const recent = new Set(decisions.map(key));
  const used = new Set([...byId("decisions").querySelectorAll("tbody tr")].filter(inUse).map((row) => row.key));
  shown = [...decisions, ...shown.filter((d) => used.has(key(d)) && !recent.has(key(d)))];
  if (!shown.length) return patch(byId("decisions"), paragraph("This replica has moved no node yet.", "note"));
  const rows = shown.map((d) => [clock(d.time), link(d.node, { ...NO_DETAIL, node: d.node, decision: d.number }), d.from, d.to, d.reason, d.cause]);
  patch(byId("decisions"), table(["Time (UTC)", "Node", "From", "To", "Reason", "Cause"], rows, shown.map(key)));
}
