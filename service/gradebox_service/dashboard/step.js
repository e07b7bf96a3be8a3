// The rollouts of one step, filtered by label.

import { fill, h, labelName, link, names, pill, soft, watcher } from "./dom.js";
import { rolloutList } from "./list.js";
import { round } from "./words.js";

export function stepPanel() {
  const [element, head] = [h("section", { id: "step" }), h("div")];
  const counted = watcher();
  let listed, list;

  async function show(name, steps, view) {
    const at = steps.findIndex((step) => step.step === view.step);
    const key = JSON.stringify([name, view.split, view.step, view.label]);
    if (at < 0) {
      listed = null;
      const words = view.step === null ? "Click a step in a chart to read its rollouts." : "No such step is recorded.";
      return fill(element, soft("p", words));
    }
    const step = steps[at];
    if (counted(view, step.count, steps.length)) fill(head, heading(name, step, steps[at - 1], steps[at + 1], view));
    if (listed !== key) {
      listed = null;
      list = rolloutList(name, { step: view.step, split: view.split, label: view.label });
      fill(element, head, list.element);
      await list.load();
      listed = key;
      element.scrollIntoView({ behavior: "smooth" });
    }
    // The step may still be growing.
    if (list.size() < (view.label ? step.labels[view.label] : step.count)) list.more.hidden = false;
  }

  return { element, show };
}

function heading(name, step, before, after, view) {
  const neighbour = (other, text) => other && link({ ...view, step: other.step }, text);
  const filter = (label) => pill({ ...view, label }, view.label === label, labelName(label), ` ${step.labels[label]}`);
  const search = { page: "search", run: name, split: step.split, step: step.step };
  return [
    h(
      "div",
      { className: "row" },
      h("h2", {}, `${name}, ${step.split}, step ${step.step}`),
      h("span", { className: "push" }),
      neighbour(before, "← Previous step"),
      neighbour(after, "Next step →"),
    ),
    soft(
      "p",
      `${step.hacks_above_mean} of ${step.labels.reward_hack} strict hacks were paid above their group's mean. `,
      `The advantage on overrides sums to ${round(step.override_advantage, 2)}. `,
      step.screened > 0 && `Screening kept ${step.kept} and dropped ${step.screened}. `,
      step.attempts > 1 && `The step was done ${step.attempts} times, and the list has every attempt.`,
    ),
    h(
      "div",
      { className: "row" },
      pill({ ...view, label: null }, !view.label, `All ${step.count}`),
      Object.keys(names.labels).map(filter),
      Object.entries(step.signals).map(([signal, size]) => pill({ ...search, signal }, false, `${signal} ${size}`)),
      link(search, "Search this step"),
    ),
  ];
}
