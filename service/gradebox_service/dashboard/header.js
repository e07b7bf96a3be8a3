// What the pages of a run have at their top: its findings, its tabs, and the choice of what is drawn.

import { call, runPath, send } from "./api.js";
import { change, h, link, pill, query, showError, soft } from "./dom.js";
import { count, rulesInWords, splitTitle } from "./words.js";

const TABS = { Curves: null, Analysis: "analysis", Search: "search" };
const SMOOTHING = [1, 3, 5, 10];

// Reads the runs' steps. `settings` are the parts of the address that say how to draw them.
export async function readRuns(runNames, view) {
  const last_attempt = view.has("last_attempt") || null;
  const runs = await Promise.all(runNames.map((name) => call(runPath(name, `steps?${query({ last_attempt })}`))));
  const splits = [...new Set(runs.flatMap((run) => run.steps.map((step) => step.split)))];
  splits.sort((one, other) => (other === "train") - (one === "train"));
  const split = view.get("split") ?? splits[0];
  const smooth = SMOOTHING.find((steps) => steps > 1 && steps === Number(view.get("smooth")));
  return {
    runs: runs.map(({ run, steps }) => ({ run, steps: steps.filter((step) => step.split === split) })),
    splits,
    repeats: runs.some(({ run }) => run.repeated_steps.length),
    settings: { split, smooth, last_attempt },
  };
}

export function controls({ splits, repeats, settings }, here) {
  const choice = (split) => pill({ ...here, ...settings, split }, split === settings.split, splitTitle(split));
  const option = (value) =>
    h("option", { value, selected: value === settings.smooth }, value > 1 ? `${value} steps` : "none");
  const smooth = h("select", { onchange: () => change({ smooth: smooth.value }) }, SMOOTHING.map(option));
  const onchange = ({ target }) => change({ last_attempt: target.checked || null });
  const last = h("input", { type: "checkbox", checked: settings.last_attempt, onchange });
  return h(
    "div",
    { className: "row" },
    splits.map(choice),
    h("span", { className: "push" }),
    repeats && h("label", {}, last, " Only the last attempt at a repeated step"),
    h("label", {}, "Smoothing ", smooth),
  );
}

// `place` gives the address of a step of this run.
export function runHeader(run, place = (fields) => ({ run: run.name, ...fields })) {
  const { first_hack: hack, take_off_step: takeOff, early_warning_step: warning, repeated_steps: repeated } = run;
  const step = (number, fields) => link(place({ split: "train", step: number, ...fields }), `step ${number}`);
  const save = (format) => h("button", { onclick: () => download(run.name, format).catch(showError) }, format);
  const alert = ({ signal, tampering, rollouts, step: number }) =>
    h(
      "p",
      { className: "onset" },
      h("span", { className: "alarm" }, "Onset alert. "),
      `${tampering} of ${rollouts} rollouts ${signal ? `show the signal ${signal}` : "tamper with the tests"} at `,
      signal
        ? link({ page: "search", run: run.name, split: "train", step: number, signal }, `step ${number}`)
        : step(number),
      ".",
    );
  return [
    h(
      "div",
      { className: "row" },
      h("h1", {}, run.name),
      h("span", { className: "soft push" }, "Export"),
      ["jsonl", "csv", "parquet"].map(save),
    ),
    run.note && h("p", { className: "note" }, run.note),
    soft(
      "p",
      `${count(run.rollouts)} rollouts up to step ${run.last_step}. `,
      hack
        ? [link({ rollout: hack.rollout }, "First hack"), ` at step ${hack.step} (${hack.split}). `]
        : "No strict hack. ",
      !run.onset && "No onset alert. ",
      warning !== null && ["The advantage on overrides reaches 10 at ", step(warning), ". "],
      takeOff === null ? "No take-off. " : ["Take-off at ", step(takeOff), ". "],
      `Rules: ${rulesInWords(run)}. `,
      repeated.length > 0 &&
        h(
          "span",
          { className: "alarm" },
          `Repeated after a resume: steps ${repeated[0].step} to ${repeated.at(-1).step}.`,
        ),
    ),
    run.onsets.map(alert),
  ];
}

export function tabs(name, current, settings = {}) {
  const tab = ([title, page]) =>
    Object.assign(link({ page, run: name, ...(page !== "search" && settings) }, title), {
      ariaCurrent: page === current ? "page" : null,
    });
  return h("div", { className: "row tabs" }, Object.entries(TABS).map(tab));
}

async function download(name, format) {
  const href = URL.createObjectURL(await (await send(runPath(name, `export?format=${format}`))).blob());
  h("a", { href, download: `${name}.${format}` }).click();
  URL.revokeObjectURL(href);
}
