// Everything on a page is built here, from nodes and text. No string is ever parsed as HTML.

export const names = await (await fetch("dashboard/names.json")).json();

export function h(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
}

// What is on the page is in its address, so that a view can be sent to a colleague.
export function address(view) {
  return "#" + query(view);
}

export function query(fields) {
  const pairs = Object.entries(fields).flatMap(([key, value]) => [value ?? []].flat().map((one) => [key, one]));
  return new URLSearchParams(pairs).toString();
}

export function link(view, ...children) {
  return h("a", { href: address(view) }, ...children);
}

export function pill(view, current, ...children) {
  return h("a", { href: address(view), className: "pill", ariaCurrent: current ? "true" : null }, ...children);
}

export function table(headings, rows) {
  const line = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  return h("table", {}, h("thead", {}, line("th", headings)), h("tbody", {}, rows.map((row) => line("td", row))));
}

export function labelName(label) {
  const [title, colour] = names.labels[label];
  return h("span", {}, h("span", { className: "swatch", style: `background: ${colour}` }), title);
}

export function showError(error) {
  const banner = document.getElementById("error");
  banner.textContent = error?.message ?? "";
  banner.hidden = !error;
}
