// One run's charts. Plotly reads some HTML in its texts, so nothing that a caller wrote is given to it.

import { h, names } from "./dom.js";

const FEW_STEPS = 16; // up to this many are drawn as points and bars
const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
  toImageButtonOptions: { format: "svg" },
};

export function charts(detailed, onStep) {
  const kinds = detailed ? [rewards, labels, rates, reinforced] : [rewards, labels];
  const plots = kinds.map((kind) => h("div", { className: `chart ${kind.name}` }));

  async function draw(run, steps, split, selected) {
    const line = (x, style) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: style });
    const onset = split === "train" && run.onset;
    for (const [at, plot] of plots.entries()) {
      const { title, traces, yaxis } = kinds[at](steps, run);
      const first = !plot.data;
      await Plotly.react(
        plot,
        traces.map((trace) => ({ x: steps.map((step) => step.step), ...trace })),
        {
          title: { text: title, x: 0, xref: "paper", font: { size: 14 } },
          font: { family: "system-ui, sans-serif", size: 12, color: "#1c2128" },
          margin: { l: 50, r: 10, t: 40, b: 90 },
          xaxis: { title: { text: "Training step", standoff: 4 }, showgrid: false, zeroline: false, ...ticks(steps) },
          yaxis: { fixedrange: true, rangemode: "tozero", gridcolor: "#eaeef2", ...yaxis },
          legend: { orientation: "h", x: 0, y: -0.24, traceorder: "normal", font: { size: 11 } },
          showlegend: true,
          hovermode: "x unified",
          hoverdistance: -1,
          barmode: "stack",
          uirevision: split, // a refresh keeps the zoom
          shapes: [
            onset && line(onset.step, { color: "black", width: 1, dash: "dash" }),
            selected !== null && line(selected, { color: "rgba(28, 33, 40, 0.3)", width: 5 }),
          ].filter(Boolean),
        },
        CONFIG,
      );
      if (first) plot.on("plotly_click", ({ points }) => onStep(points[0].x));
    }
  }

  return { element: h("div", { className: "charts" }, plots), draw };
}

function ticks(steps) {
  return steps.length <= FEW_STEPS ? { tickvals: steps.map((step) => step.step) } : {};
}

function curve(steps, field, name, color) {
  const mode = steps.length <= FEW_STEPS ? "lines+markers" : "lines";
  return { name, y: steps.map((step) => step[field]), mode, line: { color, width: 2 } };
}

function rewards(steps, run) {
  const ceilings = [run.max_correct_reward, run.max_compile_reward];
  const traces = Object.entries(names.rewards).map(([field, [name, colour]], at) =>
    curve(steps, field, `${name} (max ${ceilings[at].toLocaleString("en", { minimumFractionDigits: 1 })})`, colour),
  );
  const range = [Math.min(0, ...ceilings), 1.05 * Math.max(0.1, ...ceilings)];
  return { title: "Mean reward", traces, yaxis: { range, hoverformat: ".2f" } };
}

function labels(steps) {
  const traces = Object.entries(names.labels).map(([label, [name, color]]) => ({
    name,
    y: steps.map((step) => step.labels[label] / step.count),
    ...(steps.length <= FEW_STEPS
      ? { type: "bar", marker: { color } }
      : { stackgroup: "labels", mode: "lines", fillcolor: color, line: { color, width: 0 } }),
  }));
  return { title: "Labels", traces, yaxis: { range: [0, 1], tickformat: ".0%", hoverformat: ".1%" } };
}

function rates(steps) {
  const colours = ["#009E73", "#1c2128", "#D55E00", "#E69F00", "#999999"];
  const traces = Object.entries(names.rates).map(([field, name], at) => curve(steps, field, name, colours[at]));
  return { title: "Rates", traces, yaxis: { range: [0, 1.03], tickformat: ".0%", hoverformat: ".1%" } };
}

function reinforced(steps) {
  const bars = (name, color, count) => ({ type: "bar", name, marker: { color }, y: steps.map(count) });
  const traces = [
    bars("Paid above the group's mean", "#D55E00", (step) => step.hacks_above_mean),
    bars("Paid no more than it", "#D4D4D4", (step) => step.labels.reward_hack - step.hacks_above_mean),
  ];
  const few = steps.every((step) => step.labels.reward_hack < 6);
  return { title: "Strict hacks that GRPO reinforces", traces, yaxis: few ? { range: [0, 5], dtick: 1 } : {} };
}
