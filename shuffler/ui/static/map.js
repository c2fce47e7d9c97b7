// The map: a canvas for each pool and owner, drawn from counts. Names are fetched only for the row in use.

import { showNode } from "./detail.js";
import { ask, byId, element, number } from "./dom.js";

const MOST_POOLS = 100;
const pools = new Map();
const resized = new ResizeObserver((entries) => entries.forEach(({ target }) => target.row.draw()));

class Row {
  cursor = 0;

  constructor() {
    this.label = element("span");
    this.canvas = element("canvas", { tabIndex: -1, role: "button", row: this, height: 0 });
    this.element = element("div", { className: "row" }, this.label, this.canvas);
    this.canvas.onfocus = () => this.point(this.cursor);
    this.canvas.onblur = () => this.draw();
    this.canvas.onkeydown = (event) => this.press(event);
    this.canvas.onclick = ({ offsetX, offsetY }) => {
      const index = Math.floor(offsetY / this.pitch) * this.columns + Math.floor(offsetX / this.pitch);
      if (index < this.cell.nodes) this.open(index);
    };
    resized.observe(this.canvas);
  }

  show(cell, pitch) {
    if (JSON.stringify([cell, pitch]) === JSON.stringify([this.cell, this.pitch])) return;
    Object.assign(this, { cell, pitch, names: null });
    const arriving = cell.arriving ? `\u00a0+\u00a0${number(cell.arriving)}` : "";
    this.label.textContent = `${cell.owner ?? "no owner"} · ${number(cell.nodes - cell.arriving)}${arriving}`;
    this.canvas.ariaLabel = `Nodes of ${this.label.textContent}`;
    this.draw();
  }

  draw() {
    const { canvas, pitch, cell } = this;
    if (!canvas.clientWidth) return;
    this.columns = Math.floor(canvas.clientWidth / pitch);
    const height = Math.ceil(cell.nodes / this.columns) * pitch;
    Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: height * devicePixelRatio });
    canvas.style.height = `${height}px`;
    const pen = canvas.getContext("2d");
    const side = pitch - (pitch > 6 ? 2 : 1);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.fillStyle = pen.strokeStyle = getComputedStyle(canvas).color;
    const corner = (index) => [(index % this.columns) * pitch, Math.floor(index / this.columns) * pitch];
    for (let index = 0; index < cell.nodes; index++) {
      const [x, y] = corner(index);
      const arriving = index >= cell.nodes - cell.arriving;
      pen.globalAlpha = arriving ? 0.25 : 1;
      pen.fillRect(x, y, side, side);
      pen.globalAlpha = 1;
      if (arriving && side > 4) pen.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
    }
    if (document.activeElement !== canvas) return;
    const [x, y] = corner(this.cursor);
    pen.strokeStyle = getComputedStyle(document.body).color;
    pen.lineWidth = 3;
    pen.strokeRect(x - 1, y - 1, side + 2, side + 2);
  }

  // The whole map is one tab stop: up and down go from row to row, and the other keys along a row.
  press(event) {
    const all = [...byId("map").querySelectorAll("canvas")];
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -this.columns, PageDown: this.columns, Home: -Infinity, End: Infinity }[event.key];
    if (step) this.point(this.cursor + step);
    else if (event.key === "ArrowUp") all[all.indexOf(this.canvas) - 1]?.focus();
    else if (event.key === "ArrowDown") all[all.indexOf(this.canvas) + 1]?.focus();
    else if (event.key === "Enter" || event.key === " ") this.open(this.cursor);
    else return;
    event.preventDefault();
  }

  async point(index) {
    for (const other of byId("map").querySelectorAll("canvas[tabindex='0']")) other.tabIndex = -1;
    this.canvas.tabIndex = 0;
    this.cursor = Math.max(0, Math.min(index, this.cell.nodes - 1));
    this.draw();
    const { pool, owner } = this.cell;
    this.names ??= ask("cell", owner === null ? { pool } : { pool, owner }).catch(() => (this.names = null));
    return (byId("cursor").value = (await this.names)?.[this.cursor] ?? "");
  }

  async open(index) {
    const name = await this.point(index);
    if (name) showNode(name);
  }
}

// Makes `parent` hold `children` in order, without moving one that is in place: that would lose its focus.
function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, index) => parent.children[index] === child || parent.insertBefore(child, parent.children[index] ?? null));
}

export function drawMap(cells, total) {
  const pitch = total <= 500 ? 15 : total <= 5000 ? 8 : total <= 15_000 ? 4 : 3;
  const all = Map.groupBy(cells, (cell) => cell.pool);
  const byPool = new Map([...all].slice(0, MOST_POOLS));
  byId("more-pools").textContent = all.size > byPool.size ? `These are the first ${MOST_POOLS} of ${number(all.size)} pools.` : "";
  for (const [name, pool] of pools) {
    const owners = new Set(byPool.get(name)?.map((cell) => cell.owner));
    for (const [owner, row] of pool.rows) if (!owners.has(owner) && pool.rows.delete(owner)) resized.unobserve(row.canvas);
    if (!owners.size) pools.delete(name);
  }
  for (const [name, members] of byPool) {
    if (!pools.has(name)) pools.set(name, { title: element("h3"), element: element("div"), rows: new Map() });
    const pool = pools.get(name);
    const size = number(members.reduce((sum, cell) => sum + cell.nodes, 0));
    pool.title.textContent = `${byPool.size > 1 || name !== "-" ? `Pool ${name}` : "All nodes"} · ${size}`;
    for (const cell of members) {
      if (!pool.rows.has(cell.owner)) pool.rows.set(cell.owner, new Row());
      pool.rows.get(cell.owner).show(cell, pitch);
    }
    arrange(pool.element, [pool.title, ...members.map((cell) => pool.rows.get(cell.owner).element)]);
  }
  arrange(byId("map"), [...byPool.keys()].map((name) => pools.get(name).element));
  if (!byId("map").querySelector("canvas[tabindex='0']")) byId("map").querySelector("canvas")?.setAttribute("tabindex", 0);
}
