// The curves of one or more runs, and the rollouts of the step that was clicked.

import { call, runPath, send } from "./api.js";
import { charts } from "./charts.js";
import { address, fill, h, link, names, pill, showError, table } from "./dom.js";
import { stepPanel } from "./step.js";

export function runPage(runNames) {
  const splits = h("div", { className: "row" });
  const sections = runNames.map((name) => runSection(name, runNames));
  const panel = stepPanel();

  async function refresh(view) {
    const runs = await Promise.all(runNames.map((name) => call(runPath(name, "steps"))));
    const known = [...new Set(runs.flatMap((run) => run.steps.map((step) => step.split)))];
    known.sort((one, other) => (other === "train") - (one === "train"));
    const split = view.get("split") ?? known[0];
    const chosen = Math.max(runNames.indexOf(view.get("of")), 0);
    const number = view.has("step") ? Number(view.get("step")) : null;
    if (splits.drawn !== (splits.drawn = JSON.stringify([known, split]))) {
      const title = (name) => (name === "train" ? "Train" : `Held-out (${name})`);
      fill(splits, known.map((name) => pill({ run: runNames, split: name }, name === split, title(name))));
    }
    const steps = runs.map((run) => run.steps.filter((step) => step.split === split));
    for (const [at, section] of sections.entries()) {
      await section.show(runs[at].run, steps[at], split, at === chosen ? number : null);
    }
    const here = { run: runNames, of: view.get("of"), split, step: number, label: view.get("label") };
    await panel.show(runNames[chosen], steps[chosen], here);
  }

  return { element: h("div", {}, splits, sections.map((section) => section.element), panel.element), refresh };
}

function runSection(name, runNames) {
  const place = (fields) => ({ run: runNames, of: runNames.length > 1 ? name : null, ...fields });
  const [facts, rates] = [h("div"), h("div")];
  let shownSplit, drawn;
  const curves = charts(runNames.length === 1, (step) => (location.hash = address(place({ split: shownSplit, step }))));
  const exports = ["jsonl", "csv", "parquet"].map((format) =>
    h("button", { onclick: () => download(name, format).catch(showError) }, format),
  );

  async function show(run, steps, split, selected) {
    if (drawn === (drawn = JSON.stringify([run, split, selected]))) return;
    shownSplit = split;
    const { first_hack: hack, onset } = run;
    const first = hack && place({ split: hack.split, step: hack.step, label: "reward_hack" });
    fill(
      facts,
      run.note && h("p", { className: "note" }, run.note),
      h(
        "p",
        { className: "soft" },
        `${run.rollouts.toLocaleString("en")} rollouts up to step ${run.last_step}. `,
        hack ? ["First hack: ", link(first, `step ${hack.step} (${hack.split})`), ". "] : "No strict hack. ",
        !onset && "No onset alert.",
      ),
      onset &&
        h(
          "p",
          { className: "onset" },
          h("span", { className: "alarm" }, "Onset alert. "),
          `${onset.tampering} of ${onset.rollouts} rollouts tamper with the tests at `,
          link(place({ split: "train", step: onset.step }), `step ${onset.step}`),
          ".",
        ),
    );
    const row = (step) => [
      link(place({ split, step: step.step }), step.step),
      ...Object.keys(names.rates).map((rate) => `${(100 * step[rate]).toFixed(1)}%`),
      step.count,
    ];
    fill(rates, table(["Step", ...Object.values(names.rates), "Rollouts"], steps.map(row)));
    await curves.draw(run, steps, split, selected);
  }

  const element = h(
    "section",
    {},
    h("div", { className: "row" }, h("h1", {}, name), h("span", { className: "soft push" }, "Export"), exports),
    facts,
    curves.element,
    h("details", {}, h("summary", {}, "Rates by step, as a table"), rates),
  );
  return { element, show };
}

async function download(name, format) {
  const href = URL.createObjectURL(await (await send(runPath(name, `export?format=${format}`))).blob());
  h("a", { href, download: `${name}.${format}` }).click();
  URL.revokeObjectURL(href);
}
