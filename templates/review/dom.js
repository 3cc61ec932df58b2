// The review's data, and helpers. Strings only ever become text nodes and attribute values.

const $ = (selector) => document.querySelector(selector);
const review = JSON.parse($("#data").textContent);
const number = (n) => n.toLocaleString("en-US");
const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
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

// "#path" is a file, "#path:R12" its line 12 after the patch, and "#path:L12" before it.
function address(path, side, line) {
  const name = path.split("/").map(encodeURIComponent).join("/");
  return line ? `#${name}:${side === "old" ? "L" : "R"}${line}` : `#${name}`;
}

const rowAddress = (row) => address(row.file.path, row.new ? "new" : "old", row.new || row.old);

for (const file of review.files) {
  for (const hunk of file.hunks) {
    hunk.rows = hunk.rows.map(([sign, old, now, text, origin, inComment]) => (
      { file, sign, old, new: now, text, origin: review.origins[origin], inComment }
    ));
  }
  file.rows = file.hunks.flatMap((hunk) => hunk.rows);
  file.changed = file.rows.filter((row) => row.origin);
}

// In the order of the file tree, which shows a folder's own files before its subfolders.
const folderOf = (file) => file.path.slice(0, file.path.lastIndexOf("/") + 1);
review.files.sort((a, b) => (folderOf(a) > folderOf(b)) - (folderOf(a) < folderOf(b)));
const files = new Map(review.files.map((file) => [file.path, file]));
const sections = review.needs_eyes.sections;

// Either some kinds of origin or a single origin, such as one commit. Empty shows everything.
const filter = { kinds: new Set(), origin: null };
const filtering = () => filter.kinds.size > 0 || filter.origin !== null;

function passes(row) {
  if (!row.origin) return false;
  if (filter.origin) return row.origin === filter.origin;
  return !filter.kinds.size || filter.kinds.has(row.origin.kind);
}

function describe(origin) {
  const whose = { upstream: "upstream", rule: "rule", kept: "kernel change", dropped: "kernel change" };
  if (origin.kind === "formatting") return [el("b", "formatting"), " alone"];
  return [el("b", [whose[origin.kind], origin.label].filter(Boolean).join(" ")), " ", origin.detail];
}
