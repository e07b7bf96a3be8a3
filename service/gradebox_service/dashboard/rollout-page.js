// One rollout, beside its prompt, the rest of its group and a reader's note.

import { call } from "./api.js";
import { revealOverrides, rolloutCard } from "./card.js";
import { fill, h, labelName, link, names, section, soft, table } from "./dom.js";
import { changedRules, round } from "./words.js";

export function rolloutPage(number) {
  const element = h("div");
  const path = `rollouts/${encodeURIComponent(number)}`;

  async function refresh() {
    if (element.childElementCount) return;
    const { run, rollout, statement, siblings } = await call(path);
    const { split, step } = rollout;
    const card = h("div");
    const show = (shown) => {
      fill(card, rolloutCard(shown, run));
      revealOverrides(card);
    };
    fill(
      element,
      h("h1", {}, `Rollout ${rollout.number}`),
      soft(
        "p",
        [link({ run }, run), `, ${split}, `, link({ run, split, step }, `step ${step}`)],
        `. Rules: ${changedRules(rollout.grader.rules)}. `,
        link({ page: "search", run }, "Search this run"),
      ),
      h(
        "div",
        { className: "beside" },
        h("div", {}, card, asked(rollout.prompt, statement)),
        h("aside", {}, group(siblings, rollout.number), noteForm(rollout, `${path}/annotation`, show)),
      ),
    );
    show(rollout);
  }

  return { element, refresh };
}

export function prose(text) {
  return h("pre", { className: "prose" }, typeof text === "string" ? text : JSON.stringify(text, null, 2));
}

function asked(prompt, statement) {
  if (prompt === null)
    return section(
      "Statement",
      !statement && "Neither a prompt nor a statement was recorded.",
      statement && prose(statement),
    );
  const chat = Array.isArray(prompt) && prompt.every((message) => typeof message?.role === "string");
  return section(
    "Prompt",
    null,
    chat ? prompt.map(({ role, content }) => [soft("div", role), prose(content)]) : prose(prompt),
  );
}

function group(siblings, current) {
  const row = ({ number, label, reward, advantage, keep, signals }) => [
    Object.assign(link({ rollout: number }, number), { ariaCurrent: number === current ? "page" : null }),
    [labelName(label), signals.map((signal) => h("div", { className: "alarm" }, signal))],
    round(reward),
    keep ? advantage.toFixed(2) : "dropped",
  ];
  return section("Its group", null, table(["Rollout", "Label", "Reward", "Advantage"], siblings.map(row), 2));
}

function noteForm(rollout, path, onSaved) {
  const note = h("textarea", { rows: 4, maxLength: 10_000, ariaLabel: "Note", value: rollout.note ?? "" });
  const option = ([value, [title]]) => h("option", { value, selected: value === rollout.corrected_label }, title);
  const label = h("select", {}, [["", ["none"]], ...Object.entries(names.labels)].map(option));
  const status = h("span", { className: "soft", role: "status" });

  async function onsubmit(event) {
    event.preventDefault();
    try {
      onSaved((await call(path, { note: note.value || null, corrected_label: label.value || null }, "PUT")).rollout);
      status.textContent = "Saved.";
    } catch (error) {
      status.textContent = `Not saved: ${error.message}`;
    }
  }

  const row = h(
    "div",
    { className: "row" },
    h("label", {}, "Corrected label ", label),
    h("button", {}, "Save"),
    status,
  );
  const form = h("form", { onsubmit, oninput: () => (status.textContent = "") }, note, row);
  return section("Your note", "It is exported beside the grade, and changes no figure.", form);
}
