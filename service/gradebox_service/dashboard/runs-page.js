// The list of runs.

import { call } from "./api.js";
import { address, fill, h, link, table, watcher } from "./dom.js";
import { rulesInWords } from "./words.js";

export function runsPage() {
  const list = h("div");
  const ticked = new Set();
  const opener = (page, text) =>
    h("button", { disabled: true, onclick: () => (location.hash = address({ page, run: [...ticked] })) }, text);
  const buttons = [opener("compare", "Overlay ticked runs"), opener(null, "Show them side by side")];
  const changed = watcher();

  function row(run) {
    const { name, first_hack: hack, onset, take_off_step: takeOff } = run;
    const alert = onset && `step ${onset.step}${onset.signal ? ` (${onset.signal})` : ""}`;
    const onchange = ({ target }) => {
      target.checked ? ticked.add(name) : ticked.delete(name);
      buttons.forEach((button) => (button.disabled = ticked.size < 2));
    };
    const tick = h("input", { type: "checkbox", checked: ticked.has(name), onchange, ariaLabel: `Compare ${name}` });
    return [
      [tick, " ", link({ run: name }, name), run.note && h("div", { className: "note" }, run.note)],
      rulesInWords(run),
      run.rollouts.toLocaleString("en"),
      run.last_step,
      hack ? link({ rollout: hack.rollout }, `step ${hack.step}`) : "none",
      onset ? link({ run: name, step: onset.step }, h("span", { className: "alarm" }, alert)) : "none",
      takeOff === null ? "none" : link({ run: name, step: takeOff }, `step ${takeOff}`),
      new Date(run.updated_at * 1000).toLocaleString(),
    ];
  }

  async function refresh() {
    const { runs } = await call("runs");
    if (!changed(runs)) return;
    const headings = ["Run", "Rules", "Rollouts", "Last step", "First hack", "Onset alert", "Take-off", "Updated"];
    if (runs.length) fill(list, table(headings, runs.map(row), 2), h("div", { className: "row" }, buttons));
    else fill(list, h("p", { className: "soft" }, "No run is recorded yet. A request that has a run appears here."));
  }

  return { element: h("div", {}, h("h1", {}, "Runs"), list), refresh };
}
