// Numbers as text, and elements. Nothing on this page is ever parsed as markup.

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

/** Children that are strings become text nodes. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function button(action, ...children) {
  const made = element("button", "", ...children);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

const LONGEST_NAME = 1000;
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** For any text that comes from a record. */
function nameElement(text) {
  const made = element("bdi", "", shortened(text, LONGEST_NAME));
  made.title = made.textContent;
  return made;
}

const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const BYTE_UNITS = ["TB", "GB", "MB", "kB", "B"].map((name, i) => [1000 ** (4 - i), name]);

const unitFor = (value, units) => units.find(([size]) => value >= size) ?? units.at(-1);
const formatCount = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatShare = (part, whole) => (whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "–");

function formatAmount(value, units) {
  const [size, name] = unitFor(value, units);
  const amount = value / size;
  return `${amount.toFixed(size === 1 || amount >= 1000 ? 0 : amount >= 100 ? 1 : 2)} ${name}`;
}

const formatDuration = (time) => (time === 0 ? "0" : formatAmount(time, TIME_UNITS));
const formatSeconds = (seconds) => formatDuration(Math.round(seconds * 1e9));
const formatBytes = (bytes) => formatAmount(bytes, BYTE_UNITS);

/** In the unit that suits `scale`, with enough digits to tell times `step` apart. */
function formatMoment(time, step, scale = time) {
  const [size, name] = unitFor(scale, TIME_UNITS);
  const decimals = Math.ceil(Math.log10(size / Math.max(step, 1)) - 1e-9);
  return `${(time / size).toFixed(clamp(decimals, 0, 9))} ${name}`;
}

function formatRange(begin, end) {
  const step = (end - begin) / 100;
  return `${begin ? formatMoment(begin, step, end) : 0} to ${formatMoment(end, step)}`;
}
