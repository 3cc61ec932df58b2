// The list of files with its search, and the buttons that filter by origin.

function kindBar(rows) {
  const sizes = new Map();
  for (const { origin } of rows) sizes.set(origin.kind, (sizes.get(origin.kind) ?? 0) + 1);
  return el("span.bar", Object.keys(review.kinds).filter((kind) => sizes.has(kind)).map((kind) => {
    const part = el(`span.k-${kind}`);
    part.style.flexGrow = sizes.get(kind);
    return part;
  }));
}

function listedFiles(settings = view) {
  const found = review.files.filter((file) => file.path.toLowerCase().includes(settings.find.toLowerCase()));
  return settings.kinds.length || settings.origin ? found.filter((file) => hasPassing(file, settings)) : found;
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
  return set(entry, { title: file.path, "data-path": file.path });
}

function nothingFound() {
  const clear = (changes) => () => {
    adjust(changes);
    $("#search").focus();
  };
  return set(el("div.nothing",
    el("p", "No file", view.find && ` has “${view.find}” in its path`, view.find && filtering() && " and", filtering() && " passes the filter", "."),
    view.find && button("button", clear({ find: "" }), "Clear the search"),
    filtering() && button("button", clear(NO_FILTER), "Show all origins")), { role: "status" });
}

function drawTree() {
  const folders = runsOf(listedFiles(), folderOf).map((some) => {
    const name = folderOf(some[0]) || "./";
    return foldable("details", `folder ${name}`, name, () => some.map(fileEntry), true);
  });
  refill($("#tree"), set(link("a.top", address(OVERVIEW), "Overview"), { "data-path": "" }), folders.length ? folders : nothingFound());
  $("#home").href = address(OVERVIEW);
  if ($("#search").value !== view.find) $("#search").value = view.find;
}

function markInTree() {
  $("nav [aria-current]")?.removeAttribute("aria-current");
  const entry = [...document.querySelectorAll("nav a")].find((each) => each.dataset.path === view.path);
  entry?.setAttribute("aria-current", "page");
  entry?.scrollIntoView({ block: "nearest" });
}

// If the file on screen has nothing that passes, the first that has is shown.
function setFilter(filter) {
  const [first] = listedFiles({ ...view, ...filter });
  const leave = shownFile() && first && filter !== NO_FILTER && !hasPassing(shownFile(), filter);
  go(address(leave ? first : view, filter), { replace: true, adjusting: true });
}

function toggleKind(kind) {
  const kinds = view.kinds.includes(kind) ? view.kinds.filter((other) => other !== kind) : [...view.kinds, kind];
  setFilter(kinds.length ? { ...NO_FILTER, kinds } : NO_FILTER);
}

// The buttons are made once and only updated, since replacing one would take the focus from it.
function makeFilters() {
  const all = button("button.all", () => setFilter(NO_FILTER), "All origins");
  const kinds = Object.entries(review.kinds).map(([kind, lines]) => set(
    button("button", () => toggleKind(kind), swatch(kind), kind, el("span.soft", number(lines))),
    { "data-kind": kind, title: review.meanings[kind] }));
  const chosen = button("button.chosen", () => {
    setFilter(NO_FILTER);
    all.focus();
  });
  refill($("#filters"), all, kinds, set(chosen, { "aria-pressed": true }));
}

function updateFilters() {
  set($("#filters .all"), { "aria-pressed": !filtering() });
  for (const chip of document.querySelectorAll("#filters [data-kind]")) {
    set(chip, { "aria-pressed": view.kinds.includes(chip.dataset.kind) });
  }
  refill($("#filters .chosen"), view.origin && ["✕ ", describe(view.origin)]).hidden = !view.origin;
}
