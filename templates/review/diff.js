// One file's diff, unified or side by side. Only the file on screen is in the document.

const ROW_HEIGHT = 18;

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
  return row?.[side] ? set(link("a.n", address(row.file.path, side, row[side]), row[side]), { tabindex: -1 }) : el("span.n");
}

function codeCell(row, other) {
  if (!row) return el("span.code.none");
  const tone = row.origin ? `.${row.sign === "+" ? "add" : "del"}.k-${row.origin.kind}${passes(row) ? "" : ".muted"}` : "";
  const plain = !/\.[ch]$/.test(row.file.path);
  return el(`span.code${tone}`, highlighted(row.text, { inComment: row.inComment, other: other?.text, plain }));
}

// The origin is named where it changes, and its colour runs on below.
function whyCell(origin, previous) {
  if (!origin) return el("span.why");
  const label = origin.kind === "upstream" ? [el("b", origin.label.slice(0, 8)), origin.detail] : describe(origin);
  return set(el(`span.why.k-${origin.kind}`, origin === previous ? null : label), { title: `${origin.label}: ${origin.detail}` });
}

function hunkView(hunk, split) {
  const paired = pairs(hunk.rows);
  const partner = new Map(paired.filter(([a, b]) => a !== b).flatMap(([a, b]) => [[a, b], [b, a]]));
  let previous;
  const lines = (split ? paired : hunk.rows.map((row) => [row, row])).map(([old, now]) => {
    // Side by side, one cell speaks for two lines, so it tells of the less usual one.
    const [origin] = [now?.origin, old?.origin].filter(Boolean).sort((a, b) => review.kinds[a.kind] - review.kinds[b.kind]);
    const node = el("div.row",
      numberCell(old, "old"), split && codeCell(old, partner.get(old)),
      numberCell(now, "new"), codeCell(now, partner.get(now)),
      whyCell(origin, previous));
    previous = origin;
    for (const row of [old, now]) if (row) row.node = node;
    return node;
  });
  const first = hunk.rows.find((row) => row.new) ?? hunk.rows[0];
  const node = el("div.hunk", el("div.hunk-head", `line ${first.new || first.old}`, hunk.name && ` · ${hunk.name}`), lines);
  node.style.containIntrinsicSize = `auto ${lines.length * ROW_HEIGHT + 26}px`;
  return node;
}

function showFile(main, file, split) {
  for (const row of file.rows) row.node = null;
  const hunks = file.hunks.filter((hunk) => hunk.rows.some(passes));
  const signs = (sign) => number(file.changed.filter((row) => row.sign === sign).length);
  const hidden = file.hunks.length - hunks.length;
  const about = sections.map((section) => [section, section.points.filter((point) => point.path === file.path)]);
  main.replaceChildren(el(`div.file${split ? ".split" : ""}`,
    el("div.file-head",
      el("h1", file.path),
      file.status !== "changed" && el("b", file.status),
      el("span.good", `+${signs("+")}`), el("span.bad", `−${signs("-")}`),
      hidden ? el("span.soft", `${count(hidden, "hunk")} hidden by the filter`) : null),
    about.filter(([, points]) => points.length).map(([section, points]) => sectionCard(section, points)),
    file.hunks.length ? hunks.map((hunk) => hunkView(hunk, split)) : el("p.soft", "The file is empty.")));
}
