// One machine: where it is, its tiles and its readings.

import { barChart, trendChart } from "./charts.js";
import { byId, html, show } from "./dom.js";
import { label, unconfirmed, verdict } from "./labels.js";

const CHARTED = {
  cutter: "page.chart.damage",
  steering_vertical: "page.chart.score",
  steering_horizontal: "page.chart.score",
};
const DATA_KINDS = ["data_loss", "sensor", "storage"];
const SMALL_KINDS = ["steering_reserve", "deviation"];

export function drawMachine(machine, isLost) {
  const state = isLost ? lastKnown(machine) : machine;
  show(byId("position"), position(state));
  show(
    byId("tiles"),
    Object.keys(CHARTED).map((kind) => chartTile(kind, state.topics[kind])),
    html(
      "div",
      { class: "side" },
      dataTile(state),
      SMALL_KINDS.map((kind) => smallTile(kind, state.topics[kind])),
    ),
  );
  show(
    byId("readings"),
    state.readings.map(reading),
    reading({ label: label("page.last_sample"), value: state.sample_time || "–" }),
  );
}

function lastKnown(machine) {
  const topics = Object.entries(machine.topics).map(([kind, topic]) => {
    const level = unconfirmed(topic.level);
    const reason = level === "alarm" ? topic.reason : "";
    return [kind, { ...topic, level, reason, advice: "", value: null, bars: [] }];
  });
  return {
    ...machine,
    phase: "",
    data_level: unconfirmed(machine.data_level),
    topics: Object.fromEntries(topics),
    readings: machine.readings.map((entry) => ({ ...entry, value: "–" })),
  };
}

const position = ({ ring, ring_share, phase }) => [
  html("p", { class: "ring" }, html("span", {}, label("page.ring")), html("b", {}, ring ?? "–")),
  html("progress", { value: ring_share, "aria-label": label("page.ring") }),
  html("p", { class: "phase" }, phase),
];

const tile = (id, size, { level, state }, ...children) =>
  html(
    "section",
    { id: `tile-${id}`, class: `tile ${size}`, "data-level": level, "data-state": state },
    ...children,
  );

const reason = (topic) => html("p", { class: "reason" }, topic.reason);

const shelvedTag = ({ state }) =>
  state === "shelved" && html("span", { class: "tag" }, label("page.state.shelved"));

const title = (kind, topic) => html("h2", {}, label(`kind.${kind}`), shelvedTag(topic));

function chartTile(kind, topic) {
  const quantity = label(CHARTED[kind]);
  // In alarm, the banner carries the advice.
  const advice = topic.level !== "alarm" && topic.advice;
  return tile(
    kind,
    "large",
    topic,
    html("div", { class: "head" }, title(kind, topic), verdict(topic.level)),
    html(
      "div",
      { class: "words" },
      reason(topic),
      advice && html("p", { class: "advice" }, html("b", {}, label("page.advice")), advice),
    ),
    html("p", { class: "figure" }, html("span", {}, quantity), html("b", {}, topic.value ?? "–")),
    trendChart(topic.trend, quantity),
    barChart(topic.bars),
    html("p", { class: "caveat" }, topic.model),
  );
}

function dataTile({ data_level: level, topics }) {
  const rows = DATA_KINDS.map((kind) => {
    const topic = topics[kind];
    const heading = html("div", { class: "line" }, title(kind, topic), verdict(topic.level));
    return html("li", { id: `tile-${kind}` }, heading, topic.level !== "good" && reason(topic));
  });
  const head = html("div", { class: "head" }, html("h2", {}, label("page.data")), verdict(level));
  return tile("data", "large", { level }, head, html("ul", {}, rows));
}

const smallTile = (kind, topic) =>
  tile(
    kind,
    "small",
    topic,
    html("div", { class: "head line" }, title(kind, topic), verdict(topic.level)),
    reason(topic),
  );

const reading = (entry) =>
  html(
    "div",
    {},
    html("dt", {}, entry.label),
    html("dd", {}, entry.value, entry.unit && html("small", {}, entry.unit)),
  );
