// Shows the page that the address names, and keeps it fresh. A page is an element with `refresh(view)`.

import { Unauthorized, hasToken, setToken } from "./api.js";
import { fill, h, showError } from "./dom.js";
import { pastePage } from "./paste.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";

const REFRESH_MILLISECONDS = 2000;
const main = document.querySelector("main");
let shown = null;
let turn = Promise.resolve();

async function refresh() {
  const view = new URLSearchParams(location.hash.slice(1));
  const runs = view.getAll("run");
  const key = JSON.stringify([view.get("page"), runs]);
  if (shown?.key !== key) {
    main.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
    shown = { key, ...(view.get("page") === "paste" ? pastePage() : runs.length ? runPage(runs) : runsPage()) };
    fill(main, shown.element);
    document.title = [...runs, "gradebox"].join(" · ");
  }
  try {
    await shown.refresh?.(view);
    showError(null);
  } catch (error) {
    if (!(error instanceof Unauthorized)) return showError(error);
    shown = { key };
    fill(main, signIn());
    main.querySelector("input").focus();
  }
}

function signIn() {
  const token = h("input", { type: "password", required: true, size: 40, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(token.value.trim());
    shown = null;
    refreshInTurn();
  };
  return h(
    "form",
    { onsubmit },
    h("h1", {}, "This service has a token"),
    hasToken() && h("p", { className: "alarm" }, "That token was refused."),
    h("div", { className: "row" }, h("label", {}, "Token ", token), h("button", { className: "main" }, "Open")),
    h("p", { className: "soft" }, "It is kept in this tab only."),
  );
}

function refreshInTurn() {
  return (turn = turn.then(refresh));
}

async function keepFresh() {
  if (!document.hidden || !shown) await refreshInTurn();
  setTimeout(keepFresh, REFRESH_MILLISECONDS);
}

addEventListener("hashchange", refreshInTurn);
keepFresh();
