// Going from one address to another, and starting the page.

const main = $("main");
const HINT = "j and k move through the changes, e through what needs eyes, and ? lists the keys.";

// For each entry of the browser's history, where the reader was on leaving it.
const positions = new Map();
let entry;
let lastItem;
let retry;

const topOf = (node) => node.getBoundingClientRect().top;

function onScreen(node) {
  const box = node.getBoundingClientRect();
  return box.bottom > $(".file-head").getBoundingClientRect().bottom && box.top < main.getBoundingClientRect().bottom;
}

// The marked row if it is on screen, or else the first that the reader has not scrolled past.
function rowInView() {
  const marked = markedRow();
  if (marked?.node && onScreen(marked.node)) return marked;
  const edge = $(".file-head")?.getBoundingClientRect().bottom;
  return shownFile()?.rows.find((row) => row.node && topOf(row.node) >= edge - 1);
}

// A row holds the place in a file, whose height changes with the layout and the filter.
function position() {
  const row = rowInView();
  return { scroll: main.scrollTop, row, top: row && topOf(row.node) };
}

function restore({ scroll, row, top }) {
  const held = scroll && row?.file.rows.slice(row.at).find((each) => each.node);
  main.scrollTop = held ? main.scrollTop + topOf(held.node) - top : scroll;
}

function statusOf(row, item) {
  const missing = shownFile() ? view.line && !row : view.path;
  if (missing) return el("b.bad", `There is no ${placeName(view)} in this review, so nothing is marked.`);
  const about = item && [item.section.title, item.place.name ?? item.point.text].filter(Boolean).join(": ");
  return [
    item && el("div", el("b", `Needs eyes, ${item.at + 1} of ${items.length}. `), about),
    row && el("div",
      el("span.mono", placeName(view)),
      !isChanged(row) && el("span.soft", "not changed by the patch "),
      row.origin && [swatch(row.origin.kind), describe(row.origin)]),
    !item && !row && el("span.soft", HINT),
  ];
}

// Marks the row that the address names, or an item that has none. Returns the marked node.
function mark(item) {
  $(".here")?.classList.remove("here");
  const row = markedRow();
  if (row && !row.node) unfoldAround(row);
  const node = row ? row.node : item?.point.node;
  node?.classList.add("here");
  // An origin is named only on its first line, which need not be this one.
  if (row?.origin) node.querySelector(".why:empty")?.replaceWith(whyCell(row.origin));
  refill($("#status"), statusOf(row, item));
  return node;
}

function bringIntoView(node, nearby) {
  const frame = main.getBoundingClientRect();
  const comfortable = topOf(node) > frame.top + 80 && topOf(node) < frame.bottom - 80;
  if (!(nearby && comfortable)) node.scrollIntoView({ block: node.offsetHeight < frame.height ? "center" : "start" });
}

// Brings the screen into line with an address, redrawing only what differs.
function show(target, { item, adjusting = false, back } = {}) {
  const [oldPath, oldSettings] = [view.path, address(OVERVIEW)];
  view = parseAddress(target);
  const sameFile = view.path === oldPath && entry !== undefined;
  const sameSettings = address(OVERVIEW) === oldSettings && entry !== undefined;
  const listed = item && !item.place.line;
  if (listed) leftOpen.set(sectionKey(item.section), true);
  if (!sameSettings) drawTree();
  if (!sameFile || !sameSettings || listed) (shownFile() ? showFile : showOverview)(shownFile());
  updateFilters();
  markInTree();
  $("#layout").textContent = view.split ? "Unified" : "Side by side";

  const node = mark(item);
  if (back) restore(back);
  else if (node) bringIntoView(node, sameFile);
  else main.scrollTop = 0;
  if (!adjusting) main.focus({ preventScroll: true });
  lastItem = item ?? lastItem;
}

// Browsers refuse an address that changes as fast as a held key does: Chromium silently, and
// others by throwing. The screen never waits for it, and the address catches up.
function record(target, state) {
  clearTimeout(retry);
  try {
    history[state === history.state ? "replaceState" : "pushState"](state, "", target);
  } finally {
    if (new URL(target, location.href).href !== location.href) retry = setTimeout(record, 500, target, state);
  }
}

// `adjusting` is for a change of settings, which leaves the focus and the place as they are.
function go(target, { replace = false, adjusting = false, item } = {}) {
  positions.set(entry, position());
  const stay = adjusting && parseAddress(target).path === view.path;
  const state = replace || target === address(view) ? entry : Math.random();
  show(target, { item, adjusting, back: stay && positions.get(entry) });
  entry = state;
  record(target, state);
}

const adjust = (settings) => go(address(view, settings), { replace: true, adjusting: true });

// The browser has changed the address: Back, Forward, or one that was typed.
function onArrival() {
  clearTimeout(retry);
  positions.set(entry, position());
  if (history.state === null) history.replaceState(Math.random(), "");
  show(location.hash, { back: positions.get(history.state) });
  entry = history.state;
}

function onClick(event) {
  const target = event.target.closest("a[href]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(target.getAttribute("href"), { item: items[target.dataset.item] });
}

const redrawMap = () => shownFile() || drawMap($("canvas"), $("#under-map"));
history.scrollRestoration = "manual";
addEventListener("popstate", onArrival);
addEventListener("click", onClick);
addEventListener("keydown", onKey);
addEventListener("resize", redrawMap);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawMap);
$("#search").addEventListener("input", () => adjust({ find: $("#search").value }));
$("#layout").addEventListener("click", KEYS.get("s"));
$("#show-keys").addEventListener("click", KEYS.get("?"));
$("#keys").addEventListener("click", () => $("#keys").close());

document.title = `${review.subject || "Patch"} – freeze review`;
$("#subject").textContent = review.subject;
fill($("#badge"), { class: review.ok ? "good" : "bad" }, [
  review.ok ? "✓ explained" : review.explained ? "✕ tests failed" : "✕ not explained",
]);
makeFilters();
onArrival();
performance.mark("ready");
