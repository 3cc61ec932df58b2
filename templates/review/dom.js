// Building nodes. Strings only ever become text nodes and attribute values.

const $ = (selector) => document.querySelector(selector);
const number = (n) => n.toLocaleString("en-US");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const shortened = (text, most = 110) => (text.length > most ? `${text.slice(0, most).replace(/\s\S*$/, "")} …` : text);

// Children may be nested in arrays. Those that are empty, false or null are left out.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

function refill(node, ...children) {
  node.replaceChildren();
  return fill(node, {}, children);
}

// `spec` is a tag and its classes, such as "span.mono.soft".
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const attributes = classes.length ? { class: classes.join(" ") } : {};
  return fill(document.createElement(tag), attributes, children);
}

const set = (node, attributes) => fill(node, attributes, []);
const link = (spec, href, ...children) => set(el(spec, ...children), { href });
const swatch = (kind) => el(`span.swatch.k-${kind}`);

function button(spec, action, ...children) {
  const node = set(el(spec, ...children), { type: "button" });
  node.addEventListener("click", action);
  return node;
}

// Whether the reader left each list open, by its key, so that a redrawn one is as it was.
const leftOpen = new Map();

// A list that folds. `content` is called when it is first open.
function foldable(spec, key, summary, content, open) {
  const node = el(spec, el("summary", summary));
  const complete = () => node.open && node.children.length === 1 && fill(node, {}, [content()]);
  node.open = leftOpen.get(key) ?? open;
  node.addEventListener("toggle", () => {
    leftOpen.set(key, node.open);
    complete();
  });
  complete();
  return node;
}

// `items` cut into runs of neighbours that have the same `key`.
function runsOf(items, key) {
  const runs = [];
  items.forEach((item, at) => {
    if (at && key(item) === key(items[at - 1])) runs.at(-1).push(item);
    else runs.push([item]);
  });
  return runs;
}
