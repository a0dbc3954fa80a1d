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

const HELPS = "42 127 193";
const HARMS = "217 102 43";
const GREY = "#8a929b";
const spaced = (name) => name.replace("_plus", "++").replaceAll("_", " ");
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const percent = (share) => `${Math.round(100 * share)}%`;
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

function number(value, signed = true) {
  const text = Math.abs(value).toFixed(2);
  return (Number(text) === 0 ? "" : value < 0 ? "−" : signed ? "+" : "") + text;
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
