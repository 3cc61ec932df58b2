// Moving by key.

// A walk through the files is one step of the browser's history, so Back returns to the overview.
function moveTo(place, item) {
  go(address(place), { replace: Boolean(shownFile()) === files.has(place.path), item });
}

function neighbour(step, among) {
  const at = review.files.indexOf(shownFile());
  const beyond = (file) => step * (review.files.indexOf(file) - at) > 0;
  return step > 0 ? among.find(beyond) : among.findLast(beyond);
}

function moveFile(step) {
  const file = neighbour(step, listedFiles());
  if (file) moveTo(file);
}

const changeStarts = (file) => file.changed.filter((row) => passes(row) && !(row.at && passes(file.rows[row.at - 1])));

// From where the reader is looking, which after scrolling is not where the mark is.
function moveChange(step) {
  const row = rowInView();
  const here = row === markedRow() ? row?.at : row?.at - 0.5;
  const beyond = row ? changeStarts(row.file).filter((start) => step * (start.at - here) > 0) : [];
  const other = neighbour(step, listedFiles().filter((file) => hasPassing(file)));
  const next = (beyond.length || !other ? beyond : changeStarts(other)).at(step > 0 ? 0 : -1);
  if (next) moveTo(placeOf(next));
}

// An item that has no file, such as a choice of the author's, is shown on the overview.
function moveItem(step) {
  if (!items.length) return;
  const from = lastItem?.at ?? (step > 0 ? -1 : 0);
  const item = items.at((from + step) % items.length);
  moveTo(files.has(item.place.path) ? item.place : OVERVIEW, item);
}

const KEYS = new Map(Object.entries({
  j: () => moveChange(1),
  k: () => moveChange(-1),
  n: () => moveFile(1),
  p: () => moveFile(-1),
  e: () => moveItem(1),
  E: () => moveItem(-1),
  s: () => adjust({ split: !view.split }),
  o: () => moveTo(OVERVIEW),
  a: () => setFilter(NO_FILTER),
  "/": () => {
    showSidebar(true);
    $("#search").select();
  },
  "?": () => $("#keys").showModal(),
}));

const SCROLLING = /^(Page|Arrow)(Up|Down)$|^(Home|End)$/;

function onSearchKey(key) {
  const found = key === "Enter" && bestFind();
  if (found) go(address(found));
  if (key === "Escape") {
    adjust({ find: "" });
    showSidebar(false);
    main.focus();
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || $("#keys").open) return;
  // A button has nothing to scroll, so the key is handed to the code.
  if (SCROLLING.test(event.key) && event.target.closest?.("header, #filters")) main.focus({ preventScroll: true });
  if (event.target === $("#search")) {
    onSearchKey(event.key);
  } else if (KEYS.has(event.key)) {
    event.preventDefault();
    KEYS.get(event.key)();
  }
}
