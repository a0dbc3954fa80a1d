// Small helpers for the other parts, which are joined to this one as a single module.
// Strings always become text nodes. The only markup is `html`, which the server has escaped.

function build(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (key === "html") node.innerHTML = value;
    else if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}
const h = (name, attributes = {}, ...children) => build(document.createElement(name), attributes, children);
const svg = (name, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
const fill = (node, ...children) => (node.replaceChildren(), build(node, {}, children));

// As `fill`, for a part that holds controls. The one that had the keyboard's focus gets it back; if it is gone, the part does.
function redraw(node, ...children) {
  const name = (control) => control.getAttribute("aria-label") ?? control.textContent;
  const controls = () => [...node.querySelectorAll("button, input, summary")];
  const focused = node.getRootNode().activeElement;
  const had = node.contains(focused) && focused !== node;
  const twin = had && controls().filter((control) => name(control) === name(focused)).indexOf(focused);
  fill(node, children);
  if (!had) return;
  node.tabIndex = -1;
  (controls().filter((control) => name(control) === name(focused))[twin] ?? node).focus({ preventScroll: true });
}

const HELPS = "42 127 193";
const HARMS = "217 102 43";
const GREY = "#8a929b";
const spaced = (name) => name.replace("_plus", "++").replaceAll("_", " ");
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

// Rounds as Python does, so that the commands agree: `toFixed` alone would send an exact half away from zero.
function fixed(size, digits) {
  const halves = size * 2 ** (digits + 1); // an odd number just if it lies exactly between two results
  const below = Math.floor(size * 10 ** digits);
  return (halves % 2 === 1 ? (below + (below % 2)) / 10 ** digits : size).toFixed(digits);
}

const percent = (share) => `${fixed(100 * share, 0)}%`;

function number(value, signed = true) {
  const text = fixed(Math.abs(value), 2);
  return (value < 0 && Number(text) !== 0 ? "−" : signed ? "+" : "") + text;
}

function estimate({ value, low, high }, signed = true) {
  if (value == null) return "–";
  return number(value, signed) + (low == null ? "" : ` [${number(low, signed)}, ${number(high, signed)}]`);
}

function tabs(names, current, choose, help = {}) {
  const button = (name) =>
    h("button", { "aria-pressed": String(name === current), title: help[name], onclick: () => choose(name) }, spaced(name));
  return h("span", { class: "tabs" }, names.map(button));
}

const chip = (name, colour) => h("span", { class: "al-chip" }, h("i", { style: `background:${colour ?? GREY}` }), name);

function download(name, type, content) {
  const url = URL.createObjectURL(new Blob([content], { type }));
  h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 1000);
}
