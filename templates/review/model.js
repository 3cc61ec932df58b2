// The review's data. A file has a row for every one of its lines, in the diff or not, so that
// any link can land on the line that it names. A "place" is a path, a side and a line.

const review = JSON.parse($("#data").textContent);
const sections = review.needs_eyes.sections;
const isSeries = review.patches.length > 1;

function rowsOf(file) {
  const next = { old: 1, new: 1 };
  const [origins, patches, names] = [file.origins, file.patches, file.names].map((changes) => new Map(changes));
  const [inComment, defines] = [new Set(file.comments), new Set(file.definitions)];
  let origin;
  let patch;
  let name;
  return file.lines.map((line, at) => {
    const sign = line[0];
    if (origins.has(at)) origin = review.origins[origins.get(at)];
    if (patches.has(at)) patch = patches.get(at);
    if (names.has(at)) name = names.get(at);
    return {
      file, at, sign, origin, patch, name,
      text: line.slice(1),
      old: sign === "+" ? 0 : next.old++,
      new: sign === "-" ? 0 : next.new++,
      inComment: inComment.has(at),
      defines: defines.has(at),
    };
  });
}

const isChanged = (row) => row.sign !== " ";
const placeOf = (row) => ({ path: row.file.path, side: row.new ? "new" : "old", line: row.new || row.old });
const placeName = ({ path, line }) => (line ? `${path}:${line}` : path);

for (const file of review.files) {
  file.rows = rowsOf(file);
  file.changed = file.rows.filter(isChanged);
  file.hunks = file.hunks.map(([start, end]) => file.rows.slice(start, end));
}

// In the order of the file tree, which shows a folder's own files before its subfolders.
const folderOf = (file) => file.path.slice(0, file.path.lastIndexOf("/") + 1);
review.files.sort((a, b) => (folderOf(a) > folderOf(b)) - (folderOf(a) < folderOf(b)));
const files = new Map(review.files.map((file) => [file.path, file]));
const patchedFiles = review.files.filter((file) => file.patched);

// All that needs eyes, in order: each name that a point links to, or else the point itself.
const items = [];
for (const section of sections) {
  for (const point of section.points) {
    const places = point.links.length ? point.links : [point];
    point.items = places.map((place, at) => ({ section, point, place, at: items.length + at }));
    items.push(...point.items);
  }
}

const concerns = (point, file) => point.items.some((item) => item.place.path === file.path);

function describe(origin) {
  const whose = { upstream: "upstream", rule: "rule", kept: "kernel change", borrowed: "from", dropped: "kernel change", resolution: "resolution" };
  if (origin.kind === "formatting") return [el("b", "formatting"), " alone"];
  return [el("b", [whose[origin.kind], origin.label].filter(Boolean).join(" ")), " ", el("span.detail", origin.detail)];
}

// Patches count from 1. A review of one patch does not name it.
function patchTag(patch) {
  if (!isSeries || !patch) return null;
  return set(el("span.patch", `${patch}/${review.patches.length}`), { title: review.patches[patch - 1].subject });
}

const describePatch = (patch) => isSeries && patch > 0 && [patchTag(patch), el("span.detail", review.patches[patch - 1].subject)];

// What the status bar calls an item. A name in a list goes by the words that head the list, as
// they say more than the section does: "already upstream: f, g" or "removes 2 functions (f, g)".
function itemTitle({ section, point, place }) {
  // A last sentence that ends in a colon leads to the quotation, which the bar does not show.
  if (!point.links.length) return `${section.title}: ${shortened(point.text.replace(/\. [^.]*:$/, ""))}`;
  const [, heading] = point.text.match(/^(.*): /) ?? point.text.match(/^(\w*)/);
  return `${heading.replace(/^./, (first) => first.toUpperCase())}: ${place.name}`;
}
