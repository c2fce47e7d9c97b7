// Everything from the cluster reaches the page through these, as text nodes. Nothing is ever parsed as HTML.

export const byId = (id) => document.getElementById(id);
export const number = (value) => value?.toLocaleString("en") ?? "–";

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.map((child) => child ?? "–"));
  return made;
}

export const paragraph = (text, className = "") => element("p", { className }, text);
export const link = (text, onclick, id = "") => element("button", { className: "link", type: "button", id, onclick }, text);

export function table(headings, rows) {
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  const body = rows.map((cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}

export function folded(summary, content) {
  const scroll = element("div", { className: "scroll", tabIndex: 0 }, content);
  return element("details", {}, element("summary", {}, summary), scroll);
}

// Redraws only if `data` has changed, and gives the keyboard focus back to the element of the same id.
const drawn = new WeakMap();
export function update(container, data, draw) {
  const text = JSON.stringify(data);
  if (drawn.get(container) === text) return;
  drawn.set(container, text);
  const focused = container.contains(document.activeElement) && document.activeElement;
  container.replaceChildren(draw(data));
  if (focused && focused !== container) (byId(focused.id) ?? container.querySelector("button"))?.focus({ preventScroll: true });
}

export async function ask(path, parameters = {}) {
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, { signal: AbortSignal.timeout(70_000) });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

// Shows what `load` gives, or why it failed. An answer that a later request has overtaken is dropped.
const latest = new WeakMap();
export async function fill(container, load) {
  latest.set(container, load);
  container.replaceChildren(paragraph("Working…", "note"));
  const children = await load().catch((error) => [paragraph(error.message, "warning")]);
  if (latest.get(container) === load) container.replaceChildren(...children);
}
