// One file, unified or side by side. What is outside the diff or the filter is folded away until
// a link or a click asks for it. Only the file on screen is in the document.

const CONTEXT = 12;

// Context lines as [row, row]; removed and added lines next to each other, as [old, new].
function pairs(rows) {
  const found = [];
  for (let at = 0; at < rows.length;) {
    if (rows[at].sign === " ") {
      found.push([rows[at], rows[at++]]);
      continue;
    }
    const run = { "-": [], "+": [] };
    while (at < rows.length && rows[at].sign !== " ") run[rows[at].sign].push(rows[at++]);
    for (let i = 0; i < Math.max(run["-"].length, run["+"].length); i++) found.push([run["-"][i], run["+"][i]]);
  }
  return found;
}

function numberCell(row, side) {
  if (!row?.[side]) return el("span.n");
  return set(link("a.n", address({ path: row.file.path, side, line: row[side] }), row[side]), { tabindex: -1 });
}

function codeCell(row, other) {
  if (!row) return el("span.code.none");
  const tone = isChanged(row) ? `.${row.sign === "+" ? "add" : "del"}.k-${row.origin.kind}${passes(row) ? "" : ".muted"}` : "";
  const plain = !/\.[ch]$/.test(row.file.path);
  return el(`span.code${tone}`, highlighted(row.text, { inComment: row.inComment, other: other?.text, plain }));
}

// The origin and the patch are named where they change, and the origin's colour runs on below.
function whyCell(row, above) {
  const origin = row?.origin;
  if (!origin) return el("span.why");
  const label = origin.kind === "upstream" ? [el("b", origin.label.slice(0, 8)), origin.detail] : describe(origin);
  const named = origin === above?.origin && row.patch === above.patch;
  return set(el(`span.why.k-${origin.kind}`, !named && [patchTag(row.patch), label]), { title: `${origin.label}: ${origin.detail}` });
}

// Side by side, one cell speaks for two lines: for the one that passes the filter, or else for the
// one with the less usual origin.
function spokenFor(...rows) {
  const lines = (row) => review.kinds[row.origin.kind] ?? 0;
  return rows.filter((row) => row?.origin).sort((a, b) => passes(b) - passes(a) || lines(a) - lines(b))[0];
}

function hunkView(rows) {
  const paired = pairs(rows);
  const partner = new Map(paired.filter(([a, b]) => a !== b).flatMap(([a, b]) => [[a, b], [b, a]]));
  const hits = new Set(hitsIn(rows[0].file));
  let above;
  const lines = (view.split ? paired : rows.map((row) => [row, row])).map(([old, now]) => {
    const explained = spokenFor(now, old);
    const node = el(hits.has(old) || hits.has(now) ? "div.row.found" : "div.row",
      numberCell(old, "old"), view.split && codeCell(old, partner.get(old)),
      numberCell(now, "new"), codeCell(now, partner.get(now)),
      whyCell(explained, above));
    above = explained;
    for (const row of [old, now]) if (row) row.node = node;
    return node;
  });
  return el("div.hunk", lines);
}

// Stands for `rows`, and names the definition in which the rows below it start.
function foldView(rows) {
  const changed = rows.filter(isChanged).length;
  const label = changed ? `${count(rows.length, "line")}, with ${number(changed)} changed that the filter hides` : count(rows.length, "unchanged line");
  const open = () => {
    unfold(rows);
    main.focus({ preventScroll: true });
  };
  const node = button("button.fold", open, `Show ${label}`, el("span", rows[0].file.rows[rows.at(-1).at + 1]?.name));
  const fold = { node, rows };
  for (const row of rows) Object.assign(row, { fold, node: null });
  return node;
}

const rowsView = (rows) => runsOf(rows, (row) => row.shown).map((run) => (run[0].shown ? hunkView : foldView)(run));

// `rows` are all in one fold.
function unfold(rows) {
  const { fold } = rows[0];
  for (const row of rows) Object.assign(row, { shown: true, unfolded: true });
  fold.node.replaceWith(...rowsView(fold.rows));
}

const unfoldAround = (row) => unfold(row.fold.rows.filter((other) => Math.abs(other.at - row.at) <= CONTEXT));

function showFile(file) {
  for (const row of file.rows) row.shown = row.unfolded || isSearchedFor(row.name);
  for (const row of hitsIn(file)) row.shown = true;
  for (const hunk of file.hunks.filter((rows) => rows.some((row) => passes(row)))) {
    for (const row of hunk) row.shown = true;
  }
  const signs = (sign) => number(file.changed.filter((row) => row.sign === sign).length);
  const patches = [...new Set(file.changed.map((row) => row.patch))].sort((a, b) => a - b);
  const about = sections.map((section) => [section, section.points.filter((point) => concerns(point, file))]);
  refill(main, el(`div.file${view.split ? ".split" : ""}`,
    el("div.file-head",
      el("h1", file.path),
      file.status !== "changed" && el("b", file.status),
      file.patched && [el("span.good", `+${signs("+")}`), el("span.bad", `−${signs("-")}`)],
      el("span", patches.map(patchTag))),
    about.filter(([, points]) => points.length).map(([section, points]) => sectionCard(section, points)),
    file.rows.length ? rowsView(file.rows) : el("p.soft", "There are no lines to show.")));
}
