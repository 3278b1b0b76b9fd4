// Shelving and the journal.

import { byId, html, show } from "./dom.js";
import { label } from "./labels.js";

const USUAL_REASONS = ["known", "repair", "planned"];
const SHELF_MINUTES = [30, 60, 120, 240, 480, 720];
const USUAL_SHELF_MINUTES = 60;

for (const button of document.querySelectorAll("[data-closes]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}

byId("usual-reasons").addEventListener("click", ({ target }) => {
  if (target.matches("button")) byId("reason").value = target.textContent;
});

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

export function askToShelve(kind, shelve) {
  const dialog = byId("shelving");
  const form = dialog.querySelector("form");
  byId("shelving-title").textContent = label("page.shelving.title", {
    kind: label(`kind.${kind}`),
  });
  show(
    byId("usual-reasons"),
    USUAL_REASONS.map((key) => html("button", { type: "button" }, label(`page.shelving.${key}`))),
  );
  show(byId("durations"), SHELF_MINUTES.map(durationChoice));
  form.reset();
  form.onsubmit = (event) => {
    event.preventDefault();
    dialog.close();
    shelve({ reason: byId("reason").value, duration_s: 60 * form.elements.minutes.value });
  };
  dialog.showModal();
}

function durationChoice(minutes) {
  const checked = minutes === USUAL_SHELF_MINUTES;
  return html(
    "label",
    { class: "button" },
    html("input", { type: "radio", name: "minutes", value: minutes, checked }),
    minutes < 60
      ? label("page.shelving.minutes", { count: minutes })
      : label("page.shelving.hours", { count: minutes / 60 }),
  );
}

export function openJournal(lines) {
  const headings = ["journal.time", "ring", "journal.alarm", "journal.event", "journal.detail"];
  const table = html(
    "table",
    {},
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        headings.map((key) => html("th", {}, label(`page.${key}`))),
      ),
    ),
    html("tbody", {}, lines.map(journalRow)),
  );
  show(byId("journal-lines"), lines.length ? table : html("p", {}, label("page.journal.empty")));
  if (!byId("journal").open) byId("journal").showModal();
}

function journalRow({ time, ring, kind, change, detail }) {
  const cells = [time, ring, label(`kind.${kind}`), label(`page.change.${change}`), detail];
  return html(
    "tr",
    { "data-change": change },
    cells.map((cell) => html("td", {}, cell)),
  );
}
