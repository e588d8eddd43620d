"use strict";
const $ = (selector, within = document) => within.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const model = JSON.parse($("#model").textContent);
const DAY = 86400e3, MOST_DRIVERS = 10;

// The operations of `Expression`. NaN stands for no value.
const finite = (operation) => (...args) => {
  const value = operation(...args);
  return [value, ...args].every(Number.isFinite) ? value : NaN;
};
const chained = (operation) => (...args) => args.reduce((a, b) => finite(operation)(a, b));
const decided = (by) => (...args) => (args.includes(by) ? by : args.includes(NaN) ? NaN : 1 - by);
const OPERATIONS = {
  "+": chained((a, b) => a + b),
  "*": chained((a, b) => a * b),
  max: chained(Math.max),
  "-": finite((a, b) => a - b),
  "/": finite((a, b) => a / b),
  "^": finite(Math.pow),
  log: finite(Math.log),
  exp: finite(Math.exp),
  abs: finite(Math.abs),
  floor: finite(Math.floor),
  ">": finite((a, b) => +(a > b)),
  ">=": finite((a, b) => +(a >= b)),
  "==": finite((a, b) => +(a === b)),
  else: (a, b) => (Number.isNaN(a) ? b : a),
  and: decided(0),
  or: decided(1),
  if: (...args) => {
    let at = 0;
    while (at < args.length - 1 && args[at] === 0) at += 2;
    return at === args.length - 1 ? args[at] : args[at] === 1 ? args[at + 1] : NaN;
  },
};

function workOut(entered) {
  const values = [];
  for (const [op, ...args] of model.steps) {
    if (op === "number") values.push(args[0]);
    else if (op === "field") values.push(entered[args[0]]);
    else values.push(OPERATIONS[op](...args.map((step) => values[step])));
  }
  return values;
}

function readNumber(written, mark) {
  const text = written.replace("−", "-");
  const value = Number(text.replace(",", "."));
  if (!/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text) || !Number.isFinite(value)) {
    return { fault: "Write a number alone, with no unit or spaces." };
  }
  if (/^[+-]?[1-9]\d{0,2}[.,]\d{3}$/.test(text) && !text.includes(mark)) {
    return { fault: `Write ${text.replace(/[.,]/, "")} or ${text.replace(/[.,]/, mark)}.` };
  }
  return { value };
}

// A field has a value, which is NaN if it is unknown, or a fault, or is yet to be filled in.
function read(field) {
  const entry = $(".entry", field), text = entry.value.trim();
  if (entry.disabled) return { value: NaN };
  if (!entry.validity.valid) return { fault: "Give the whole date, with a year of four digits." };
  if (!text) return {};
  if (field.dataset.kind === "date") return { value: entry.valueAsNumber / DAY };
  return readNumber(text, field.dataset.mark);
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function percent(share) {
  if (share < 0.0005) return "under 0.1%";
  if (share >= 0.9995) return "over 99.9%";
  return `${Number((100 * share).toFixed(1))}%`;
}

function written({ kind, names, unit }, value) {
  if (Number.isNaN(value)) return "unknown";
  const [, name] = names.find(([own]) => own === value) ?? [];
  if (name || kind === "category") return name ?? "other";
  if (kind === "date") return new Date(value * DAY).toISOString().slice(0, 10);
  return `${Math.abs(value) < 1000 ? Number(value.toPrecision(4)) : Math.round(value)} ${unit}`;
}

function showDrivers(values, risks) {
  const likeliest = model.classes.length ? risks.indexOf(Math.max(...risks)) : 0;
  const effect = (driver) => values[driver.effects[likeliest]];
  const size = (driver) => Math.abs(effect(driver));
  const drivers = model.drivers.filter((d) => size(d) >= 0.005).sort((a, b) => size(b) - size(a));
  const rows = drivers.slice(0, MOST_DRIVERS).map((driver) => {
    const words = element("td", `${driver.name}: ${written(driver, values[driver.value])} `);
    words.append(element("small", `against ${driver.usual}`));
    const [row, track] = [element("tr", ""), element("td", "", "track")];
    const bar = track.appendChild(element("div", "", effect(driver) > 0 ? "raises" : "lowers"));
    bar.style.width = `${(50 * size(driver)) / Math.max(size(drivers[0]), 1)}%`;
    row.append(words, track, element("td", `× ${Number(Math.exp(effect(driver)).toPrecision(3))}`));
    return row;
  });
  $("#class").textContent = model.classes.length ? `: ${model.classes[likeliest]}` : "";
  $("#drivers tbody").replaceChildren(...rows);
  $("#drivers").hidden = !rows.length;
}

// With no `values`, the card is blank.
function showCard(values) {
  const total = values?.[$("#total").dataset.step];
  for (const row of all("#points tbody tr")) {
    const ticked = row.classList.toggle("on", values?.[row.dataset.step] === 1);
    $(".box", row).setAttribute("aria-label", ticked ? "ticked" : "not ticked");
  }
  for (const row of all("#totals tbody tr")) row.classList.toggle("on", +row.dataset.total === total);
  const interval = $("#totals .on td:last-child")?.textContent;
  $("#total").textContent = total ?? "";
  $("#interval").textContent = interval
    ? `${$("#totals th:nth-child(2)").textContent} for a total of ${total}: 95% interval ${interval}.`
    : "";
}

// Why there is no risk to show, if there is none.
function obstacle(readings, values) {
  const empty = readings.filter((reading) => reading.value === undefined).length;
  if (readings.some((reading) => reading.fault)) return "A value cannot be read. Correct it.";
  if (empty) return `Fill in each value, or tick Unknown: ${empty} to go.`;
  const unmet = model.needs.filter(([step]) => values[step] !== 1).map(([, words]) => words);
  if (unmet.length) return `No risk can be given. ${unmet.join(" ")}`;
  const defined = all("#figures dd").every((cell) => Number.isFinite(values[cell.dataset.step]));
  return defined ? "" : "No risk can be given: the formula is undefined for these values.";
}

function update() {
  const readings = all(".field").map((field) => {
    $(".entry", field).disabled = $(".unknown input", field).checked;
    const reading = read(field);
    $(".fault", field).textContent = reading.fault ?? "";
    $(".entry", field).setAttribute("aria-invalid", Boolean(reading.fault));
    return reading;
  });
  const values = workOut(readings.map((reading) => reading.value ?? NaN));
  const why = obstacle(readings, values), figures = all("#figures dd");
  $("#waiting").textContent = why;
  $("#figures").hidden = Boolean(why);
  document.body.classList.toggle("blank", Boolean(why));
  for (const cell of figures) {
    const value = values[cell.dataset.step];
    cell.dataset.value = why ? "" : value;
    cell.textContent = why ? "" : cell.dataset.kind === "risk" ? percent(value) : value.toFixed(0);
  }
  const doubts = why ? [] : model.doubts.filter(([step]) => values[step] === 1);
  const said = new Set(doubts.map(([, words]) => words));
  const unknown = why ? [] : all(".field").filter((field) => !values[field.dataset.known]);
  const names = unknown.map((field) => $("bdi", field).textContent).join(", ");
  if (names) said.add(`Taken as unknown, so the risk is less sure: ${names}.`);
  $("#doubts").replaceChildren(...[...said].map((words) => element("li", words)));
  if ($("#card")) showCard(why ? undefined : values);
  else if (why) $("#drivers").hidden = true;
  else showDrivers(values, figures.map((cell) => values[cell.dataset.step]));
}

// A date that is half typed fires no input event, and a reset event comes before the reset.
for (const type of ["input", "keyup", "focusout"]) $("form").addEventListener(type, update);
$("form").addEventListener("reset", () => setTimeout(update));
$("form").addEventListener("submit", (event) => event.preventDefault());
// Going back to the page must not bring back the last case.
addEventListener("pageshow", (event) => event.persisted && $("form").reset());
update();
