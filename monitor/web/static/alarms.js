// The alarm banner: the most pressing alarm in full, and a chip for each of the others.

import { html, icon } from "./dom.js";
import { label } from "./labels.js";

const AWAITS_ACKNOWLEDGEMENT = ["unacknowledged", "returned_unacknowledged"];
const IS_ANNOUNCED = ["unacknowledged", "acknowledged"];

export const leadAlarm = (alarms, chosenKind) =>
  alarms.find((alarm) => alarm.kind === chosenKind) ??
  alarms.find((alarm) => IS_ANNOUNCED.includes(alarm.state));

export function alarmBanner(alarms, lead, { isLost, isStale }) {
  if (alarms.length === 0) {
    return isStale ? [] : [html("p", { class: "calm" }, label("page.level.calm"))];
  }
  const others = alarms.filter((alarm) => alarm !== lead).map((alarm) => chip(alarm, isLost));
  return [
    lead && inFull(lead, isLost),
    others.length > 0 && html("ul", { class: "chips" }, others),
  ];
}

const marks = (alarm, look) => ({
  class: look,
  "data-key": alarm.kind,
  "data-state": alarm.state,
  "data-priority": alarm.priority,
});

const button = (verb, alarm, isLost) =>
  html(
    "button",
    { "data-key": verb, "data-verb": verb, "data-kind": alarm.kind, disabled: isLost },
    label(`page.${verb}`),
  );

const acknowledgeButton = (alarm, isLost) =>
  AWAITS_ACKNOWLEDGEMENT.includes(alarm.state) && button("acknowledge", alarm, isLost);

const captioned = (key, words) =>
  words && html("p", { class: "action" }, html("b", {}, label(key)), words);

function inFull(alarm, isLost) {
  const facts = [alarm.shelf || label(`page.state.${alarm.state}`), alarm.since];
  return html(
    "article",
    marks(alarm, "alarm"),
    icon("alarm"),
    html(
      "div",
      { class: "words" },
      html(
        "div",
        { class: "headline" },
        html("h2", {}, label(`kind.${alarm.kind}`)),
        html("span", { class: "tag" }, label(`page.priority.${alarm.priority}`)),
        html("p", {}, facts.filter(Boolean).join(" · ")),
      ),
      html("p", { class: "evidence" }, alarm.reason),
      html("p", { class: "detail" }, [alarm.detail, alarm.model].filter(Boolean).join(" ")),
      captioned("page.what_to_do", alarm.action),
      !isLost && captioned("page.advice", alarm.advice),
    ),
    html(
      "div",
      { class: "buttons" },
      acknowledgeButton(alarm, isLost),
      button(alarm.state === "shelved" ? "unshelve" : "shelve", alarm, isLost),
    ),
  );
}

const chip = (alarm, isLost) =>
  html(
    "li",
    marks(alarm, "chip"),
    html(
      "button",
      { "data-verb": "choose", "data-kind": alarm.kind },
      icon("alarm"),
      html("b", {}, label(`kind.${alarm.kind}`)),
      alarm.state !== "unacknowledged" &&
        html("span", {}, alarm.shelf || label(`page.state.${alarm.state}`)),
    ),
    acknowledgeButton(alarm, isLost),
  );
