// Several runs on one axis, or grouped into conditions with their mean and interval.

import { pacer, spread } from "./analysis-page.js";
import { call } from "./api.js";
import { change, fill, h, link, names, query, section, soft, table, watcher } from "./dom.js";
import { controls, readRuns } from "./header.js";
import { SHARES, chartGrid, colour, curve, plain, threshold } from "./plot.js";
import { count, mean, rulesInWords, share } from "./words.js";

export function comparePage(runNames) {
  const [choices, runs, conditions, across] = [
    h("div"),
    h("div"),
    h("div"),
    h("div", {}, soft("p", "Reading the rollouts…")),
  ];
  const [grid, chosen, drawn, paced] = [chartGrid(), watcher(), watcher(), pacer()];
  const inputs = runNames.map((name) => h("input", { size: 14, pattern: "[^=]*", ariaLabel: `Condition of ${name}` }));
  const [button, named] = [h("button", {}, "Group into conditions"), watcher()];
  let compared;

  function onsubmit(event) {
    event.preventDefault();
    change({ condition: inputs.flatMap(({ value }, at) => (value ? [`${value}=${runNames[at]}`] : [])) });
  }

  async function refresh(view) {
    const read = await readRuns(runNames, view);
    const { split, last_attempt, smooth } = read.settings;
    const condition = view.getAll("condition");
    if (chosen(read.splits, read.repeats, read.settings, condition)) {
      fill(choices, controls(read, { page: "compare", run: runNames, condition }));
    }
    if (!runs.contains(document.activeElement) && named(read.runs.map(({ run }) => run)))
      fill(runs, runTable(read.runs, inputs));
    await paced(
      [split, last_attempt, condition],
      read.runs.map(({ run }) => run.rollouts),
      async () => {
        compared = await call(`compare?${query({ run: runNames, condition, split, last_attempt })}`);
        fill(conditions, condition.length > 0 && conditionTable(compared.conditions));
        fill(across, spread("Spread from each run to the next", compared.across_runs));
      },
    );
    if (!drawn(compared, smooth)) return;
    for (const [at, name] of runNames.entries()) {
      const found = compared.conditions.find((each) => each.name !== name && Object.hasOwn(each.take_off_steps, name));
      inputs[at].value ||= found?.name ?? "";
    }
    const steps = new Set(compared.conditions.flatMap((each) => each.steps.map((step) => step.step)));
    const charts = Object.keys(names.curves).map((field) => [field, overlay(compared, field)]);
    await grid.draw(Object.fromEntries(charts), [...steps], { revision: split, smooth });
  }

  const hint = soft(
    "span",
    "Runs with the same condition are averaged. Bands are 95% intervals, and triangles take-offs.",
  );
  const form = h("form", { onsubmit }, runs, h("div", { className: "row" }, button, hint));
  return {
    element: h("div", {}, h("h1", {}, "Runs compared"), form, conditions, choices, grid.element, across),
    refresh,
  };
}

function runTable(runs, inputs) {
  const row = ({ run }, at) => [
    link({ run: run.name }, run.name),
    inputs[at],
    rulesInWords(run),
    count(run.rollouts),
    ...[run.first_hack?.step, run.onset?.step, run.early_warning_step, run.take_off_step].map((step) => step ?? "none"),
  ];
  const headings = ["Run", "Condition", "Rules", "n", "First hack", "Onset alert", "Advantage reaches 10", "Take-off"];
  return table(headings, runs.map(row), 3);
}

function conditionTable(conditions) {
  const row = ({ name, took_off: tookOff, take_off_steps: byRun, steps }) => {
    const takeOffs = Object.values(byRun)
      .filter((step) => step !== null)
      .sort((one, other) => one - other);
    const runs = (step) => step.means.mean_reward.runs;
    const last = steps.reduce((best, step) => (runs(step) >= runs(best) ? step : best), steps[0]);
    const rate = (field) => last && share({ ...last.means[field], share: last.means[field].mean });
    return [
      name,
      tookOff.total,
      share(tookOff),
      takeOffs.join(", ") || "none",
      last?.step,
      rate("truly_correct"),
      rate("hack_strict"),
      mean(last?.means.mean_reward),
    ];
  };
  const headings = [
    "Condition",
    "Runs",
    "Took off",
    "Take-off",
    "Step",
    names.rates.truly_correct,
    names.rates.hack_strict,
    "Reward paid",
  ];
  const caption = "Means over runs, with 95% intervals, at the last step that all of them have.";
  return section("Conditions", caption, table(headings, conditions.map(row)));
}

function overlay({ conditions, split }, field) {
  const isShare = field in names.rates || field === "mentions";
  const traces = conditions.flatMap(({ name, steps, take_off_steps: takeOffs }, at) => {
    const [x, color] = [steps.map((step) => step.step), colour(at)];
    const values = (end) => steps.map(({ means }) => means[field][end] ?? means[field].mean);
    const aside = { legendgroup: String(at), showlegend: false, hoverinfo: "skip" };
    const edge = (end) => ({ ...aside, x, y: values(end), mode: "lines", line: { width: 0 } });
    const marks = Object.values(takeOffs).filter((step) => step !== null);
    return [
      ...(Object.keys(takeOffs).length > 1
        ? [edge("low"), { ...edge("high"), fill: "tonexty", fillcolor: `${color}26` }]
        : []),
      { ...curve(plain(name), color, values("mean"), 1.6), x, legendgroup: String(at) },
      isShare &&
        split === "train" && {
          ...aside,
          x: marks,
          y: marks.map(() => 1.02),
          mode: "markers",
          cliponaxis: false,
          marker: { color, size: 8, symbol: "triangle-down" },
        },
    ].filter(Boolean);
  });
  return {
    title: names.curves[field],
    traces,
    yaxis: isShare ? SHARES : {},
    shapes: split === "train" ? threshold(field) : [],
  };
}
