// The what-if: all that `shuffler plan` would print.

import { bind, current, nodeLink } from "./address.js";
import { Follower, ask } from "./api.js";
import { byId, folded, paragraph, patch, scrolling, table, warningList } from "./dom.js";
import { number, poolName, stateLabel } from "./format.js";

const MOST_POOL_ROWS = 1000;

function draw({ summary, warnings, schedulers, pools, moves, moveCount, stateSource, policySource }) {
  const unchanged = (s) => s.nodes === s.target;
  const sizes = schedulers.toSorted((a, b) => unchanged(a) - unchanged(b)).map((s) => [s.name, stateLabel(s.state), number(s.nodes), number(s.target)]);
  const byPool = pools.slice(0, MOST_POOL_ROWS).map((p) => [poolName(p.pool) ?? "(none)", p.scheduler, number(p.nodes), number(p.target)]);
  const moved = moves.map((m) => [nodeLink(m.node), m.from, m.to, m.reason]);
  patch(
    byId("plan"),
    ...summary.map((text) => paragraph(text, "conclusion")),
    warningList(warnings),
    scrolling("Sizes", table(["Scheduler", "State", "Nodes", "Would have"], sizes)),
    byPool.length && folded("By pool", pools.length > byPool.length ? `By pool, the first ${number(byPool.length)} rows` : "By pool", table(["Pool", "Scheduler", "Nodes", "Would have"], byPool)),
    moved.length && folded("Moves", moveCount > moved.length ? `The first ${moved.length} moves` : "The moves", table(["Node", "From", "To", "Reason"], moved)),
    paragraph(`States are from ${stateSource}. The policy is ${policySource}.`, "note"),
  );
}

const tell = (text) => patch(byId("plan"), text);
const follower = new Follower(byId("plan-age"), draw, tell);
const words = (text) => text.replace(/\s*=\s*/g, "=").split(/[\s,]+/).filter(Boolean);

// `plan` in the address tells a plan with no changes from no plan.
bind(byId("what-if"), () => {
  byId("what-if").elements.plan.value = "1";
  follower.forget();
});

export function followWhatIf(view) {
  const address = current();
  const changes = ["add", "remove", "weight"].flatMap((key) => words(address.get(key) ?? "").map((word) => [key, word]));
  if (changes.length || address.has("plan")) return follower.follow({ key: JSON.stringify(changes), load: () => ask("plan", changes) }, view);
  follower.forget();
  tell(paragraph("This changes nothing in the cluster. With empty fields, it shows what is to happen anyway.", "note"));
}
