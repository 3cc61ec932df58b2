// The address says all that is on screen, so a copied link gives the same view:
//
//   #lib/a.c:R12?kinds=kept,rule&origin=3&patch=2&find=huf&layout=split
//
// No path is the overview. R12 is line 12 after the patch, and L12 before it.

const OVERVIEW = { path: "", side: "new", line: 0 };
const NO_FILTER = { kinds: [], origin: undefined, patch: 0 };

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function parseAddress(hash) {
  const [, path, side, line, query] = hash.match(/^#?(.*?)(?::([LR])(\d+))?(?:\?(.*))?$/);
  const settings = new URLSearchParams(query);
  const patch = Number(settings.get("patch"));
  return {
    path: decoded(path),
    side: side === "L" ? "old" : "new",
    line: Number(line ?? 0),
    kinds: (settings.get("kinds") ?? "").split(",").filter((kind) => Object.hasOwn(review.kinds, kind)),
    origin: review.origins[Number.parseInt(settings.get("origin"), 10)],
    patch: review.patches[patch - 1] ? patch : 0,
    find: settings.get("find") ?? "",
    split: settings.get("layout") === "split",
  };
}

let view = parseAddress("");

// The address of `place`, with the view's settings unless `changes` has others.
function address({ path, side, line = 0 }, changes = {}) {
  const { kinds, origin, patch, find, split } = { ...view, ...changes };
  const settings = [
    kinds.length && `kinds=${kinds.join(",")}`,
    origin && `origin=${review.origins.indexOf(origin)}`,
    patch && `patch=${patch}`,
    find && `find=${encodeURIComponent(find)}`,
    split && "layout=split",
  ].filter(Boolean);
  const name = path.split("/").map(encodeURIComponent).join("/");
  const at = line ? `:${side === "old" ? "L" : "R"}${line}` : "";
  return `#${name}${at}${settings.length ? "?" : ""}${settings.join("&")}`;
}

// The filter is some kinds of origin, or a single origin such as one commit. Either can be
// held to one patch of a series.
const filtering = ({ kinds, origin, patch } = view) => kinds.length > 0 || origin !== undefined || patch > 0;

function passes(row, { kinds, origin, patch } = view) {
  if (!isChanged(row) || (patch && row.patch !== patch)) return false;
  if (origin) return row.origin === origin;
  return !kinds.length || kinds.includes(row.origin.kind);
}

const hasPassing = (file, filter = view) => file.changed.some((row) => passes(row, filter));
const shownFile = () => files.get(view.path);
const markedRow = () => (view.line ? shownFile()?.rows.find((row) => row[view.side] === view.line) : undefined);
