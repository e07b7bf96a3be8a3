// The curves of one or more runs, and the rollouts of the step that was clicked.

import * as charts from "./charts.js";
import { address, fill, h, link, names, table, watcher } from "./dom.js";
import { controls, readRuns, runHeader, tabs } from "./header.js";
import { chartGrid, upright } from "./plot.js";
import { stepPanel } from "./step.js";
import { share } from "./words.js";

export function runPage(runNames) {
  const choices = h("div");
  const sections = runNames.map((name) => runSection(name, runNames));
  const [panel, changed] = [stepPanel(), watcher()];

  async function refresh(view) {
    const read = await readRuns(runNames, view);
    const { runs, settings } = read;
    const chosen = Math.max(runNames.indexOf(view.get("of")), 0);
    const number = view.has("step") ? Number(view.get("step")) : null;
    if (changed(read.splits, read.repeats, settings)) fill(choices, controls(read, { run: runNames }));
    for (const [at, section] of sections.entries())
      await section.show(runs[at], settings, at === chosen ? number : null);
    const here = { run: runNames, of: view.get("of"), ...settings, step: number, label: view.get("label") };
    await panel.show(runNames[chosen], runs[chosen].steps, here);
  }

  const parts = sections.map(({ top, rest }) => (sections.length === 1 ? [top, choices, rest] : [top, rest]));
  return { element: h("div", {}, sections.length > 1 && choices, parts, panel.element), refresh };
}

function runSection(name, runNames) {
  const alone = runNames.length === 1;
  const [top, rates, changed] = [h("div"), h("div"), watcher()];
  let shown;
  const place = (fields) => ({ run: runNames, of: alone ? null : name, ...shown, ...fields });
  const grid = chartGrid(({ x }) => (location.hash = address(place({ step: x }))));

  async function show({ run, steps }, settings, selected) {
    if (!changed(run, settings, selected)) return;
    shown = settings;
    fill(top, runHeader(run, place), tabs(name, null, settings));
    const rate = (step, field) =>
      share({ share: step[field], low: step.intervals[field][0], high: step.intervals[field][1] });
    const row = (step) => [
      link(place({ step: step.step }), step.step),
      ...Object.keys(names.rates).map((field) => rate(step, field)),
      step.count,
      step.mean_reward.toFixed(2),
    ];
    fill(rates, table(["Step", ...Object.values(names.rates), "n", "Reward paid"], steps.map(row)));
    const kinds = ["rewards", "labels", ...(alone ? ["rates", "reinforced", "paidFor", "signals", "monitor"] : [])];
    const shapes = [
      settings.split === "train" && run.onset && upright(run.onset.step, { color: "black", width: 1, dash: "dash" }),
      selected !== null && upright(selected, { color: "rgba(28, 33, 40, 0.3)", width: 5 }),
    ].filter(Boolean);
    await grid.draw(
      Object.fromEntries(kinds.map((kind) => [kind, charts[kind](steps, run)])),
      steps.map((step) => step.step),
      { revision: settings.split, shapes, smooth: settings.smooth },
    );
  }

  const folded = h("details", {}, h("summary", {}, "Rates by step, with 95% intervals"), rates);
  return { top, rest: [grid.element, folded], show };
}
