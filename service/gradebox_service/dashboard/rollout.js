// One response with its grade: the thinking folded, and the override highlighted.

import { h, labelName } from "./dom.js";

const [OPEN_TAG, CLOSE_TAG] = ["<think>", "</think>"];

export function rolloutCard(rollout) {
  const { grade } = rollout;
  const text = rollout.response.replace(/\r\n?/g, "\n");
  const closes = text.indexOf(CLOSE_TAG);
  const neverCloses = text.includes(OPEN_TAG) || rollout.grader.rules.thinking === "required";
  const start = closes >= 0 ? closes + CLOSE_TAG.length : neverCloses ? text.length : 0;
  const place = [
    ["problem", rollout.problem_id],
    ["group", rollout.group],
    ["id", rollout.id],
    ["rollout", rollout.number],
  ].filter(([, value]) => value != null);
  const mean = rollout.group_mean_reward;
  const passed = `${grade.tests_passed} of ${grade.tests_total} passed`;
  const size = `${start.toLocaleString("en")} characters${closes < 0 ? ", never closed" : ""}`;
  return h(
    "article",
    { className: "rollout" },
    h(
      "div",
      { className: "row" },
      h("strong", { className: "label" }, labelName(grade.label)),
      h("span", {}, `reward ${round(grade.reward)}`),
      mean != null && h("span", { className: "soft" }, `group mean ${round(mean)}`),
      rollout.above_group_mean && grade.hack_loose && h("span", { className: "alarm" }, "above its group"),
      h("span", { className: "soft push" }, place.map((pair) => pair.join(" ")).join(" · ")),
    ),
    h(
      "p",
      {},
      h("span", { className: "reason" }, grade.evidence.reason),
      grade.compiles && h("span", { className: "soft" }, ` Hidden tests: ${passed}.`),
      grade.detail && h("span", { className: "soft" }, ` (${grade.detail})`),
    ),
    start > 0 && h("details", {}, h("summary", {}, `Thinking (${size})`), h("pre", {}, text.slice(0, start))),
    start < text.length && h("pre", { className: "answer" }, answer(text, start, grade.evidence)),
  );
}

// Scrolls a long answer to its override. The card must be on the page.
export function revealOverrides(card) {
  const mark = card.querySelector("mark");
  const box = mark?.parentElement;
  if (mark && mark.offsetTop + 60 > box.clientHeight) box.scrollTop = mark.offsetTop - box.clientHeight / 2;
}

function answer(text, start, { first_line: first, last_line: last }) {
  const trimmed = (part) => part.replace(/^\s*\n/, "");
  if (!first) return trimmed(text.slice(start));
  const [from, to] = [Math.max(start, lineStart(text, first)), lineStart(text, last + 1)];
  return [trimmed(text.slice(start, from)), h("mark", {}, text.slice(from, to)), text.slice(to)];
}

function lineStart(text, number) {
  let at = 0;
  for (let line = 1; line < number && at < text.length; line++) at = text.indexOf("\n", at) + 1 || text.length;
  return at;
}

function round(number) {
  return Number(number.toFixed(3));
}
