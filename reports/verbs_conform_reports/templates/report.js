// Draws the tables of cases and observations. The address's fragment holds the filters, so every
// view has a link. Text goes in through text nodes only.
"use strict";

const ROWS_AT_A_TIME = 100;
const data = JSON.parse(document.getElementById("data").textContent);
const form = document.getElementById("filters");
const results = data.results.map(([outcome, labels, facts, observations]) => ({
  outcome,
  labels,
  facts: facts.map((index) => data.pairs[index]),
  observations: observations.map((index) => data.pairs[index]),
}));
const cases = data.cases.map((each) => ({
  ...each,
  cells: each.cells.map((index) => results[index]),
}));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function badge(result) {
  const word = element("span", {}, result.outcome);
  return element("span", { className: `outcome ${result.outcome}`, title: result.outcome }, word);
}

function marks(labels) {
  const words = labels.split(",").filter(Boolean);
  return words.flatMap((word) => [" ", element("span", { className: "mark" }, word)]);
}

function caseLink(each, text) {
  return element("a", { href: `#${new URLSearchParams({ case: each.id })}` }, text);
}

// Maps each value to the runs that have it.
function runsByValue(values) {
  const groups = new Map();
  values.forEach((value, index) => {
    if (value !== undefined) groups.set(value, [...(groups.get(value) ?? []), data.runs[index]]);
  });
  return groups;
}

function runNames(runs) {
  return runs.map((run) => run.label).join(", ");
}

function account(each, result, runs) {
  const reruns = new Set(runs.map((run) => `${run.program} ${each.arguments} ${run.flags}`));
  const facts = [...result.facts, ["rerun", [...reruns].join("\n")]];
  const terms = facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]);
  return [
    element("p", {}, badge(result), ...marks(result.labels), ` on ${runNames(runs)}`),
    element("dl", {}, ...terms),
  ];
}

function accountRow(each) {
  const parts = [...runsByValue(each.cells)].flatMap((group) => account(each, ...group));
  const link = element("p", {}, caseLink(each, "Link to this case"));
  const cell = element("td", { colSpan: data.runs.length + 1 }, ...parts, link);
  return element("tr", { className: "account" }, cell);
}

function caseRows(each) {
  const button = element("button", { type: "button" }, each.id);
  const labels = new Set(each.cells.flatMap((cell) => cell?.labels.split(",") ?? []));
  const sentence = element("span", { className: "requirement" }, `${each.level}: ${each.requirement}`);
  const row = element(
    "tr",
    {},
    element("th", { scope: "row" }, button, ...marks([...labels].join(",")), sentence),
    ...each.cells.map((cell) => element("td", {}, cell ? badge(cell) : "")),
  );
  let opened = form.elements.case.value === each.id ? accountRow(each) : null;
  button.setAttribute("aria-expanded", Boolean(opened));
  button.onclick = () => {
    opened?.remove();
    opened = opened ? null : accountRow(each);
    if (opened) row.after(opened);
    button.setAttribute("aria-expanded", Boolean(opened));
  };
  return opened ? [row, opened] : [row];
}

function observationsOf(each) {
  each.observed ??= [...new Set(each.cells.flatMap((cell) => cell?.observations.map(([name]) => name) ?? []))].map(
    (name) => {
      const values = each.cells.map((cell) => cell?.observations.find(([key]) => key === name)?.[1]);
      return { each, name, values: runsByValue(values) };
    },
  );
  return each.observed;
}

function observationRows({ each, name, values }) {
  const lines = [...values].map(([value, runs]) => {
    const where = data.runs.length > 1 ? ` on ${runNames(runs)}` : "";
    return element("div", {}, element("code", {}, value), element("span", { className: "quiet" }, where));
  });
  const sentence = element("span", { className: "requirement" }, each.requirement);
  const heading = element("th", { scope: "row" }, caseLink(each, each.id), sentence);
  return [element("tr", {}, heading, element("td", {}, name), element("td", {}, ...lines))];
}

// Draws a long list a stretch at a time.
class Table {
  constructor(id, noun, rowsOf) {
    this.section = document.getElementById(id);
    this.body = this.section.querySelector("tbody");
    this.more = this.section.querySelector(".more");
    this.noun = noun;
    this.rowsOf = rowsOf;
    this.more.onclick = () => {
      const last = this.body.lastElementChild;
      this.draw(5 * ROWS_AT_A_TIME);
      last.nextElementSibling.querySelector("a, button").focus();
    };
  }

  show(items) {
    this.items = items;
    this.drawn = 0;
    this.body.replaceChildren();
    this.draw(ROWS_AT_A_TIME);
  }

  draw(count) {
    const next = this.items.slice(this.drawn, this.drawn + count);
    this.body.append(...next.flatMap(this.rowsOf));
    this.drawn += next.length;
    const total = this.items.length;
    this.more.hidden = this.drawn === total;
    this.section.querySelector(".count").textContent =
      `${this.more.hidden ? "" : `${this.drawn} of `}${total} ${this.noun}${total === 1 ? "" : "s"}`;
  }
}

const caseTable = new Table("cases", "case", caseRows);
const observationTable = new Table("observations", "observation", observationRows);

function searchText(each) {
  if (each.text === undefined) {
    const facts = [...new Set(each.cells)].flatMap((cell) => cell?.facts.map(([, text]) => text) ?? []);
    each.text = [each.id, each.tags, ...facts].join("\n").toLowerCase();
  }
  return each.text;
}

function differs(each, among) {
  const outcomes = each.cells.filter(Boolean).map((cell) => cell.outcome);
  return new Set(outcomes.filter((outcome) => !among || among.includes(outcome))).size > 1;
}

function chosenFilters() {
  return Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
}

function redraw() {
  const chosen = chosenFilters();
  const words = (chosen.search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const outcomes = chosen.outcome?.split(" ");
  const judged = chosen.judged && form.elements.judged.dataset.compares.split(" ");
  const matching = cases.filter(
    (each) =>
      (!chosen.case || each.id === chosen.case) &&
      (!chosen.area || each.area === chosen.area) &&
      (!chosen.level || each.level === chosen.level) &&
      (!chosen.capability || each.capabilities.includes(chosen.capability)) &&
      (!outcomes || each.cells.some((cell) => outcomes.includes(cell?.outcome))) &&
      words.every((word) => searchText(each).includes(word)),
  );
  const compared = chosen.differences || judged;
  caseTable.show(compared ? matching.filter((each) => differs(each, judged)) : matching);
  const all = chosen.agreed || data.runs.length === 1;
  observationTable.show(matching.flatMap(observationsOf).filter(({ values }) => all || values.size > 1));
  caseTable.section.classList.toggle("unfiltered", caseTable.items.length === cases.length);
}

function followAddress() {
  if (location.hash && !location.hash.includes("=")) return false;
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const field of form.elements) {
    if (field.type === "checkbox") field.checked = wanted.has(field.name);
    else field.value = wanted.get(field.name) ?? "";
  }
  redraw();
  if (location.hash) {
    caseTable.section.scrollIntoView();
    caseTable.body.querySelector("button")?.focus({ preventScroll: true });
  }
  return true;
}

for (const area of new Set(cases.map((each) => each.area))) {
  form.elements.area.append(new Option(area, area));
}
form.onsubmit = (event) => event.preventDefault();
addEventListener("input", () => {
  form.elements.case.value = "";
  redraw();
  history.replaceState(null, "", `#${new URLSearchParams(chosenFilters())}`);
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== form.elements.search) {
    event.preventDefault();
    form.elements.search.focus();
  }
});
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll(":is(.red, .finding, .environment):not([open])");
  closed.forEach((each) => (each.open = true));
  addEventListener("afterprint", () => closed.forEach((each) => (each.open = false)), { once: true });
  if (!caseTable.section.classList.contains("unfiltered")) caseTable.draw(Infinity);
  observationTable.draw(Infinity);
});
addEventListener("hashchange", followAddress);
if (!followAddress()) redraw();
