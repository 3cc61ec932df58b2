// The list of files, and the buttons that filter by origin and by patch.

function kindBar(rows) {
  const sizes = new Map();
  for (const { origin } of rows) sizes.set(origin.kind, (sizes.get(origin.kind) ?? 0) + 1);
  return el("span.bar", Object.keys(review.kinds).filter((kind) => sizes.has(kind)).map((kind) => {
    const part = el(`span.k-${kind}`);
    part.style.flexGrow = sizes.get(kind);
    return part;
  }));
}

function flag(file) {
  const about = items.filter((item) => item.place.path === file.path);
  if (about.some((item) => item.section.fails)) return set(el("span.flag.bad", "✕"), { title: "has findings" });
  return about.length ? set(el("span.flag", "●"), { title: "needs eyes" }) : null;
}

function fileEntry(file) {
  const rows = file.changed.filter((row) => passes(row));
  const size = file.patched ? [el("span.size", number(rows.length)), kindBar(rows)] : el("span.size", "not in the patch");
  const entry = link("a", address(file), el("span.name", file.path.slice(folderOf(file).length)), flag(file), size);
  return [set(entry, { title: file.path, "data-path": file.path }), hitEntries(file)];
}

function nothingFound() {
  const clear = (changes) => () => {
    adjust(changes);
    $("#search").focus();
  };
  return set(el("div.nothing",
    el("p", "No file", view.find && ` has “${view.find}” in its path or its lines`, view.find && filtering() && " and", filtering() && " passes the filter", "."),
    view.find && button("button", clear({ find: "" }), "Clear the search"),
    filtering() && button("button", clear(NO_FILTER), "Show all origins")), { role: "status" });
}

function drawTree() {
  const folders = runsOf(listedFiles(), folderOf).map((some) => {
    const name = folderOf(some[0]) || "./";
    return foldable("details", `folder ${name}`, name, () => some.map(fileEntry), true);
  });
  const overview = set(link("a.top", address(OVERVIEW), "Overview"), { "data-path": "" });
  refill($("#tree"), overview, definitionEntries(), folders.length ? folders : nothingFound());
  $("#home").href = address(OVERVIEW);
  if ($("#search").value !== view.find) $("#search").value = view.find;
}

function markInTree() {
  $("nav [aria-current]")?.removeAttribute("aria-current");
  const entry = [...document.querySelectorAll("nav a")].find((each) => each.dataset.path === view.path);
  entry?.setAttribute("aria-current", "page");
  entry?.scrollIntoView({ block: "nearest" });
}

// In a small window the code has all the room, and the files and filters open over it.
function showSidebar(open) {
  document.body.classList.toggle("browsing", open);
  set($("#show-files"), { "aria-expanded": open });
}

// If the file on screen has nothing that passes, the first that has is shown. Each filter is a
// step of the browser's history, so Back takes it off again.
function setFilter(changes) {
  const filter = { ...view, ...changes };
  const [first] = listedFiles(filter);
  const leave = shownFile() && first && filtering(filter) && !hasPassing(shownFile(), filter);
  go(address(leave ? first : view, changes), { adjusting: true });
}

function toggleKind(kind) {
  const kinds = view.kinds.includes(kind) ? view.kinds.filter((other) => other !== kind) : [...view.kinds, kind];
  setFilter({ kinds, origin: undefined });
}

// The buttons are made once and only updated, since replacing one would take the focus from it.
function makeFilters() {
  const all = button("button.all", () => setFilter(NO_FILTER), "All origins");
  const kinds = Object.entries(review.kinds).map(([kind, lines]) => set(
    button("button", () => toggleKind(kind), swatch(kind), kind, el("span.soft", number(lines))),
    { "data-kind": kind, title: review.meanings[kind] }));
  const chosen = (name) => set(button(`button.chosen.one-${name}`, () => {
    setFilter({ [name]: NO_FILTER[name] });
    all.focus();
  }), { "aria-pressed": true });
  refill($("#filters"), all, kinds, chosen("origin"), chosen("patch"));
}

function updateFilters() {
  set($("#filters .all"), { "aria-pressed": !filtering() });
  for (const chip of document.querySelectorAll("#filters [data-kind]")) {
    set(chip, { "aria-pressed": view.kinds.includes(chip.dataset.kind) });
  }
  refill($("#filters .one-origin"), view.origin && ["✕ ", describe(view.origin)]).hidden = !view.origin;
  refill($("#filters .one-patch"), "✕ ", describePatch(view.patch)).hidden = !view.patch;
  $("#show-files").textContent = filtering() ? "Filtered" : "Files";
}
