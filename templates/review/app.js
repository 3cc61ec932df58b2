// Going from one address to another, and starting the page.

const HINT = "j and k move through the changes, e through what needs eyes, and ? lists the keys.";

let retry;
let unmark = () => {};

function statusOf(row, item) {
  const missing = shownFile() ? view.line && !row : view.path;
  if (missing) return el("b.bad", `There is no ${placeName(view)} in this review, so nothing is marked.`);
  return [
    item && el("div", el("b", `Needs eyes, ${item.at + 1} of ${items.length}. `), itemTitle(item)),
    row && el("div",
      el("span.mono.place", placeName(view)),
      !isChanged(row) && el("span.soft", "not changed by the patch "),
      row.origin && [swatch(row.origin.kind), describe(row.origin)],
      describePatch(row.patch)),
    !item && !row && el("span.soft.hint", HINT),
  ];
}

// Marks the row that the address names, or an item that has none. Returns the marked node.
function mark(item) {
  unmark();
  const row = markedRow();
  if (row && !row.node) unfoldAround(row);
  const node = row ? row.node : item?.point.node;
  node?.classList.add("here");
  // The cell may be blank below the origin's first line, or speak for the other side.
  const usual = row?.origin && node.querySelector(".why");
  const own = usual && whyCell(row);
  usual?.replaceWith(own);
  unmark = () => {
    node?.classList.remove("here");
    own?.replaceWith(usual);
  };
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
  if (!adjusting) showSidebar(false);

  const node = mark(item);
  if (back) restorePosition(back);
  else if (node) bringIntoView(node, sameFile);
  else main.scrollTop = 0;
  if (!adjusting) main.focus({ preventScroll: true });
  shownItem = item;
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
  rememberPosition();
  const stay = adjusting && parseAddress(target).path === view.path;
  const state = replace || target === address(view) ? entry : Math.random();
  show(target, { item: stay ? shownItem : item, adjusting, back: stay && positions.get(entry) });
  entry = state;
  record(target, state);
}

const adjust = (settings) => go(address(view, settings), { replace: true, adjusting: true });

// The browser has changed the address: Back, Forward, or one that was typed.
function onArrival() {
  clearTimeout(retry);
  rememberPosition();
  if (history.state === null) history.replaceState(Math.random(), "");
  const back = positions.get(history.state);
  show(location.hash, { back, item: items[back?.item] });
  entry = history.state;
}

function onClick(event) {
  // After the mouse has pressed a button, the space bar should scroll and not press it again.
  if (event.detail && event.target.closest("header, #filters") && !$("#keys").open) main.focus({ preventScroll: true });
  const target = event.target.closest("a[href]");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(target.getAttribute("href"), { item: items[target.dataset.item] });
}

// A search is one step of the browser's history, however many letters it has.
function onSearchInput() {
  go(address(view, { find: $("#search").value }), { replace: view.find !== "", adjusting: true });
}

const redrawMap = () => shownFile() || drawMap($("canvas"), $("#under-map"));
history.scrollRestoration = "manual";
addEventListener("popstate", onArrival);
addEventListener("pagehide", saveSession);
addEventListener("click", onClick);
addEventListener("keydown", onKey);
addEventListener("resize", redrawMap);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawMap);
$("#search").addEventListener("input", onSearchInput);
$("#show-files").addEventListener("click", () => showSidebar(!document.body.classList.contains("browsing")));
$("#layout").addEventListener("click", KEYS.get("s"));
$("#show-keys").addEventListener("click", KEYS.get("?"));
$("#keys").addEventListener("click", () => $("#keys").close());

const subject = isSeries ? `A series of ${review.patches.length} patches` : review.subject;
document.title = `${subject || "Patch"} – freeze review`;
$("#subject").textContent = subject;
fill($("#badge"), { class: review.ok ? "good" : "bad" }, [
  review.ok ? "✓ explained" : review.explained ? "✕ tests failed" : "✕ not explained",
]);
makeFilters();
resumeSession();
onArrival();
performance.mark("ready");
