// Where the reader was, so that Back, Forward and a reload return to the same place.

const main = $("main");
const topOf = (node) => node.getBoundingClientRect().top;

// For each entry of the browser's history, the position on leaving it.
const positions = new Map();
let entry;
// The item that needs eyes and is on screen, and the last that was, from which `e` goes on.
let shownItem;
let lastItem;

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
function rememberPosition() {
  const row = rowInView();
  positions.set(entry, { scroll: main.scrollTop, row: row?.at, top: row && topOf(row.node), item: shownItem?.at });
}

function restorePosition({ scroll, row, top }) {
  const held = scroll && row !== undefined && shownFile()?.rows.slice(row).find((each) => each.node);
  main.scrollTop = held ? main.scrollTop + topOf(held.node) - top : scroll;
}

// A review that was written again to the same file has other rows, and so gets another key.
const STORAGE_KEY = `freeze review ${review.digest}`;

function saveSession() {
  rememberPosition();
  const unfolded = review.files.map((file) => file.rows.filter((row) => row.unfolded).map((row) => row.at));
  const session = { positions: [...positions], open: [...leftOpen], unfolded, lastItem: lastItem?.at };
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(session));
  } catch {
    // A browser may deny a local file its storage. The address alone then gives the view.
  }
}

function savedSession() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return null;
  }
}

// Only an entry of the history that the page has had before carries on. A new visit starts afresh.
function resumeSession() {
  const session = history.state !== null && savedSession();
  if (!session) return;
  for (const [key, position] of session.positions) positions.set(key, position);
  for (const [key, open] of session.open) leftOpen.set(key, open);
  review.files.forEach((file, at) => {
    for (const row of session.unfolded[at]) file.rows[row].unfolded = true;
  });
  lastItem = items[session.lastItem];
}
