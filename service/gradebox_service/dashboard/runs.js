// The list of runs.

import { call } from "./api.js";
import { address, fill, h, link, table } from "./dom.js";

export function runsPage() {
  const list = h("div");
  const ticked = new Set();
  const onclick = () => (location.hash = address({ run: [...ticked] }));
  const compare = h("button", { onclick, disabled: true }, "Show ticked runs side by side");
  let drawn;

  function row(run) {
    const { name, first_hack: hack, onset } = run;
    const onchange = ({ target }) => {
      target.checked ? ticked.add(name) : ticked.delete(name);
      compare.disabled = ticked.size < 2;
    };
    const tick = h("input", { type: "checkbox", checked: ticked.has(name), onchange, ariaLabel: `Compare ${name}` });
    return [
      [tick, " ", link({ run: name }, name), run.note && h("div", { className: "note" }, run.note)],
      run.rollouts.toLocaleString("en"),
      run.last_step,
      hack ? link({ run: name, split: hack.split, step: hack.step, label: "reward_hack" }, `step ${hack.step}`) : "none",
      onset ? link({ run: name, step: onset.step }, h("span", { className: "alarm" }, `step ${onset.step}`)) : "none",
      new Date(run.updated_at * 1000).toLocaleString(),
    ];
  }

  async function refresh() {
    const { runs } = await call("runs");
    if (drawn === (drawn = JSON.stringify(runs))) return;
    const headings = ["Run", "Rollouts", "Last step", "First hack", "Onset alert", "Updated"];
    if (runs.length) fill(list, table(headings, runs.map(row)), h("div", { className: "row" }, compare));
    else fill(list, h("p", { className: "soft" }, "No run is recorded yet. A request that has a run appears here."));
  }

  return { element: h("div", {}, h("h1", {}, "Runs"), list), refresh };
}
