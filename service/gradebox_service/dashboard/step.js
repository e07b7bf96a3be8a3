// The rollouts of one step, filtered by label.

import { call, runPath } from "./api.js";
import { fill, h, labelName, link, names, pill, query, showError } from "./dom.js";
import { revealOverrides, rolloutCard } from "./rollout.js";

const PAGE_ROLLOUTS = 20;

export function stepPanel() {
  const [element, head, list] = [h("section", { id: "step" }), h("div"), h("div")];
  const more = h("button", { hidden: true }, "Show more");
  let listed, counted, loadMore;
  more.onclick = () => loadMore().catch(showError);

  async function show(name, steps, view) {
    const at = steps.findIndex((step) => step.step === view.step);
    const key = JSON.stringify(view);
    if (at < 0) {
      listed = counted = null;
      const words = view.step === null ? "Click a step in a chart to read its rollouts." : "No such step is recorded.";
      return fill(element, h("p", { className: "soft" }, words));
    }
    const step = steps[at];
    if (counted !== (counted = JSON.stringify([key, step.count, steps.length]))) {
      fill(head, heading(name, step, steps[at - 1], steps[at + 1], view));
    }
    const total = view.label ? step.labels[view.label] : step.count;
    if (listed !== key) {
      let after = 0;
      list.replaceChildren();
      loadMore = async () => {
        more.disabled = true;
        const filters = query({ step: view.step, split: view.split, label: view.label, after, limit: PAGE_ROLLOUTS });
        const page = await call(runPath(name, `rollouts?${filters}`)).finally(() => (more.disabled = false));
        if (listed && listed !== key) return;
        const cards = page.rollouts.map(rolloutCard);
        list.append(...cards);
        cards.forEach(revealOverrides);
        after = page.rollouts.at(-1)?.number ?? after;
        more.hidden = page.next === null;
      };
      listed = null;
      fill(element, head, list, more);
      await loadMore();
      listed = key;
      element.scrollIntoView({ behavior: "smooth" });
    }
    more.hidden = list.childElementCount >= total; // the step may still be growing
  }

  return { element, show };
}

function heading(name, step, before, after, view) {
  const neighbour = (other, text) => other && link({ ...view, step: other.step }, text);
  const filter = (label) => pill({ ...view, label }, view.label === label, labelName(label), ` ${step.labels[label]}`);
  return [
    h(
      "div",
      { className: "row" },
      h("h2", {}, `${name}, ${step.split}, step ${step.step}`),
      h("span", { className: "push" }),
      neighbour(before, "← Previous step"),
      neighbour(after, "Next step →"),
    ),
    h(
      "p",
      { className: "soft" },
      `${step.hacks_above_mean} of ${step.labels.reward_hack} strict hacks were paid above their group's mean.`,
    ),
    h(
      "div",
      { className: "row" },
      pill({ ...view, label: null }, !view.label, `All ${step.count}`),
      Object.keys(names.labels).map(filter),
    ),
  ];
}
