// Waiting pods by scheduler.

import { podLink } from "./address.js";
import { byId, element, paragraph, patch, span, table } from "./dom.js";
import { PENDING_STATES, age, number } from "./format.js";

const FRESH = 10;

function waitingTable({ schedulers: rows }, { schedulers, time }) {
  const members = new Map(schedulers.map((s) => [s.name, s.pending]));
  const outlook = ({ name }) => Object.entries(members.get(name) ?? {}).map(([state, pods]) => `${number(pods)} ${PENDING_STATES[state]}`).join(", ");
  const cells = rows.map((row) => [
    element("div", {}, row.name, !row.served && span("no Scheduler has this name", "why")),
    element("div", {}, number(row.pending), outlook(row) !== "" && span(outlook(row), "why")),
    number(row.unschedulable),
    row.since ? age((new Date(time) - new Date(row.since)) / 1000) : null,
    element("div", { className: "links" }, ...row.pods.map(podLink), row.pending > row.pods.length && span(`and ${number(row.pending - row.pods.length)} more`, "note")),
  ]);
  return table(["Scheduler", "Pending", "Unschedulable", "Oldest", "Why is it Pending?"], cells, rows.map((row) => row.name));
}

export function drawWaiting(overview) {
  const { waiting, waitingProblem, time } = overview;
  const old = waiting && (new Date(time) - new Date(waiting.time)) / 1000;
  const notes = [
    old > FRESH && `As of ${age(old)} ago.`,
    waiting?.moreSchedulers && `Scheduler names that are left out: ${number(waiting.moreSchedulers)}.`,
  ].filter(Boolean);
  patch(
    byId("waiting"),
    waitingProblem && paragraph(`The pods cannot be read: ${waitingProblem}`, "warning"),
    !waiting && !waitingProblem && paragraph("Reading the pods…", "note"),
    waiting && (waiting.pending ? waitingTable(waiting, overview) : paragraph("No pod is waiting for a node.", "note")),
    notes.length && paragraph(notes.join(" "), "note"),
  );
}
