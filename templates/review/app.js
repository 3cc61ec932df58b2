// The address, the file tree, the filters and the keys.

const main = $("main");
const view = { file: undefined, row: null, split: false, eyes: -1 };

function kindBar(rows) {
  const sizes = new Map();
  for (const { origin } of rows) sizes.set(origin.kind, (sizes.get(origin.kind) ?? 0) + 1);
  return el("span.bar", Object.keys(review.kinds).filter((kind) => sizes.has(kind)).map((kind) => {
    const part = el(`span.k-${kind}`);
    part.style.flexGrow = sizes.get(kind);
    return part;
  }));
}

function listedFiles() {
  const wanted = $("#search").value.toLowerCase();
  return review.files.filter((file) => file.path.toLowerCase().includes(wanted) && (!filtering() || file.changed.some(passes)));
}

function drawTree() {
  const flagged = (some) => new Set(some.flatMap((section) => section.points.map((point) => point.path)));
  const [failing, noted] = [flagged(sections.filter((section) => section.fails)), flagged(sections)];
  const folders = new Map();
  for (const file of listedFiles()) {
    const cut = folderOf(file).length;
    const rows = file.changed.filter(passes);
    const entry = link("a", address(file.path),
      el("span.name", file.path.slice(cut)),
      failing.has(file.path) ? set(el("span.flag.bad", "✕"), { title: "has findings" })
        : noted.has(file.path) && set(el("span.flag", "●"), { title: "needs eyes" }),
      el("span.size", number(rows.length)), kindBar(rows));
    set(entry, { title: file.path, ...(file === view.file && { "aria-current": "page" }) });
    const folder = file.path.slice(0, cut) || "./";
    folders.set(folder, [...folders.get(folder) ?? [], entry]);
  }
  $("#tree").replaceChildren(
    set(link("a.top", "#", "Overview"), view.file ? {} : { "aria-current": "page" }),
    ...[...folders].map(([name, entries]) => set(el("details", el("summary", name), entries), { open: "" })));
  $("nav [aria-current]")?.scrollIntoView({ block: "nearest" });
}

function drawFilters() {
  const chip = (spec, pressed, change, ...label) => {
    const node = set(el(spec, ...label), { type: "button", "aria-pressed": pressed });
    node.addEventListener("click", () => setFilter(change));
    return node;
  };
  const toggled = (kind) => ({ kinds: filter.kinds.has(kind) ? [...filter.kinds].filter((k) => k !== kind) : [...filter.kinds, kind] });
  $("#filters").replaceChildren();
  fill($("#filters"), {}, [
    chip("button", !filtering(), {}, "All origins"),
    Object.entries(review.kinds).map(([kind, lines]) => set(
      chip("button", filter.kinds.has(kind), toggled(kind), swatch(kind), kind, el("span.soft", number(lines))),
      { "data-kind": kind, title: review.meanings[kind] })),
    filter.origin && chip("button.chosen", true, {}, "✕ ", describe(filter.origin)),
  ]);
}

function setFilter({ kinds = [], origin = null }, follow = true) {
  Object.assign(filter, { kinds: new Set(kinds), origin });
  drawFilters();
  const [first] = listedFiles();
  if (follow && view.file && first && !view.file.changed.some(passes)) location.hash = address(first.path);
  else if (follow) draw();
}

function draw() {
  if (view.file) showFile(main, view.file, view.split);
  else showOverview(main);
  $("#layout").textContent = view.split ? "Unified" : "Side by side";
  drawTree();
  mark(view.row, "center");
}

function mark(row, block) {
  $(".row.here")?.classList.remove("here");
  view.row = row?.node ? row : null;
  if (!view.row) {
    $("#status").replaceChildren(el("span.soft", "j and k move through the changes, e through what needs eyes, and ? lists the keys."));
    return;
  }
  row.node.classList.add("here");
  const box = row.node.getBoundingClientRect();
  const frame = main.getBoundingClientRect();
  if (block === "center" || box.top < frame.top + 40 || box.bottom > frame.bottom - 40) row.node.scrollIntoView({ block: "center" });
  $("#status").replaceChildren();
  fill($("#status"), {}, [
    el("span.mono", `${row.file.path}:${row.new || row.old}`), " ",
    row.origin ? [swatch(row.origin.kind), describe(row.origin)] : el("span.soft", "unchanged"),
  ]);
}

// The file and the row that the address names. A line outside the diff gives the nearest in it.
function addressed() {
  const [, name, side, line] = location.hash.match(/^#?(.*?)(?::([LR])(\d+))?$/);
  let file;
  try {
    file = files.get(decodeURIComponent(name));
  } catch {
    return [];
  }
  const key = side === "L" ? "old" : "new";
  const rows = line && file ? file.rows.filter((row) => row[key]) : [];
  const distance = (row) => Math.abs(row[key] - line);
  return [file, rows.reduce((best, row) => (distance(row) < distance(best) ? row : best), rows[0])];
}

function route() {
  const [file, row] = addressed();
  const hidden = row && filtering() && !file.hunks.find((hunk) => hunk.rows.includes(row)).rows.some(passes);
  if (hidden) setFilter({}, false);
  if (file === view.file && file && !hidden) return mark(row);
  if (!view.file) view.overviewScroll = main.scrollTop;
  Object.assign(view, { file, row });
  main.scrollTop = 0;
  draw();
  if (!file) main.scrollTop = view.overviewScroll;
  main.focus({ preventScroll: true });
}

// Moving by key does not fill the browser's history.
function go(target) {
  history.replaceState(null, "", target);
  route();
}

function moveFile(step) {
  const listed = listedFiles();
  const at = review.files.indexOf(view.file);
  const beyond = (file) => step * (review.files.indexOf(file) - at) > 0;
  return step > 0 ? listed.find(beyond) : listed.findLast(beyond);
}

function moveChange(step) {
  const starts = (file) => file.rows.filter((row, at) => passes(row) && !(at && passes(file.rows[at - 1])));
  const rows = view.file?.rows ?? [];
  const at = rows.indexOf(view.row);
  const beyond = view.file ? starts(view.file).filter((row) => step * (rows.indexOf(row) - at) > 0) : [];
  const other = moveFile(step);
  const next = (beyond.length || !other ? beyond : starts(other)).at(step > 0 ? 0 : -1);
  if (next || other) go(next ? rowAddress(next) : address(other.path));
}

function moveEyes(step) {
  const points = sections.flatMap((section) => section.points).filter((point) => files.has(point.path));
  if (!points.length) return;
  view.eyes = (Math.max(view.eyes, step > 0 ? -1 : 0) + step + points.length) % points.length;
  const { path, side, line } = points[view.eyes];
  go(address(path, side, line));
}

function toggleLayout() {
  view.split = !view.split;
  draw();
}

const KEYS = new Map(Object.entries({
  j: () => moveChange(1),
  k: () => moveChange(-1),
  n: () => moveFile(1) && go(address(moveFile(1).path)),
  p: () => moveFile(-1) && go(address(moveFile(-1).path)),
  e: () => moveEyes(1),
  E: () => moveEyes(-1),
  s: toggleLayout,
  o: () => go("#"),
  a: () => setFilter({}),
  "/": () => $("#search").focus(),
  "?": () => $("#keys").showModal(),
}));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || $("#keys").open) return;
  if (event.target === $("#search")) {
    if (event.key === "Enter" && listedFiles().length) location.hash = address(listedFiles()[0].path);
    if (event.key === "Enter" || event.key === "Escape") main.focus();
  } else if (KEYS.has(event.key)) {
    event.preventDefault();
    KEYS.get(event.key)();
  }
});
const redrawMap = () => view.file || drawMap($("canvas"), $("#under-map"));
addEventListener("hashchange", route);
addEventListener("resize", redrawMap);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawMap);
$("#search").addEventListener("input", drawTree);
$("#layout").addEventListener("click", toggleLayout);
$("#show-keys").addEventListener("click", KEYS.get("?"));
$("#keys").addEventListener("click", () => $("#keys").close());

document.title = `${review.subject || "Patch"} – freeze review`;
$("#subject").textContent = review.subject;
fill($("#badge"), { class: review.ok ? "good" : "bad" }, [
  review.ok ? "✓ explained" : review.explained ? "✕ tests failed" : "✕ not explained",
]);
drawFilters();
route();
performance.mark("ready");
