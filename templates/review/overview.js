// The first page: the verdict, a map of every changed line, and what needs eyes.

function pointView(point) {
  const place = point.line ? `${point.path}:${point.line}` : point.path;
  const target = address(point.path, point.side, point.line);
  const signed = (sign) => point.lines.filter((line) => line[0] === sign).map((line) => line.slice(1));
  const [minus, plus] = [signed("-"), signed("+")];
  const lines = point.lines.map((line) => {
    const other = minus.length === 1 && plus.length === 1 ? { "-": plus[0], "+": minus[0] }[line[0]] : undefined;
    const tone = { "+": ".add", "-": ".del" }[line[0]] ?? "";
    return el(`div${tone}`, line[0], highlighted(line.slice(1), { other, plain: !tone }));
  });
  return el("div.point",
    place && (files.has(point.path) ? link("a.mono", target, place) : el("span.mono", place)),
    point.text,
    lines.length ? el("div.excerpt", lines) : null);
}

// A closed card is filled when it is first opened.
function card(title, note, content, { open = false, fails = false } = {}) {
  const node = el(`details.card${fails ? ".fails" : ""}`, el("summary", title, el("span.soft", note)));
  if (open) fill(node, { open: "" }, [content()]);
  else node.addEventListener("toggle", () => fill(node, {}, [content()]), { once: true });
  return node;
}

function sectionCard(section, points = section.points) {
  const open = !(section.minor && points.length > 10);
  return card(section.title, number(points.length), () => points.map(pointView), { open, fails: section.fails });
}

// One cell for each changed line, file by file, with a gap after each file.
function drawMap(canvas, caption) {
  const cells = review.files.flatMap((file) => [...file.changed, null, null, null]);
  const width = canvas.clientWidth;
  const size = Math.max(2, Math.min(14, Math.round(Math.sqrt(width * 190 / Math.max(1, cells.length)))));
  const columns = Math.max(1, Math.floor(width / size));
  const height = Math.ceil(cells.length / columns) * size;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(document.documentElement);
  const colours = new Map(Object.keys(review.kinds).map((kind) => [kind, style.getPropertyValue(`--${kind}`)]));
  const corner = (at) => [at % columns * size, Math.floor(at / columns) * size];
  const side = size > 2 ? size - 1 : size;
  // Single lines of these kinds matter most, so they get a ring and are drawn last.
  const rare = (row) => ["unexplained", "kept", "dropped", "resolution"].includes(row.origin.kind)
    && review.kinds[row.origin.kind] < 100;
  const ringed = [];
  cells.forEach((row, at) => {
    if (!row) return;
    pen.globalAlpha = passes(row) ? 1 : 0.15;
    pen.fillStyle = colours.get(row.origin.kind);
    pen.fillRect(...corner(at), side, side);
    if (rare(row) && passes(row)) ringed.push(at);
  });
  pen.globalAlpha = 1;
  pen.lineWidth = 1.5;
  for (const at of ringed) {
    pen.strokeStyle = colours.get(cells[at].origin.kind);
    pen.beginPath();
    pen.arc(...corner(at).map((edge) => edge + side / 2), size + 2, 0, 2 * Math.PI);
    pen.stroke();
  }
  const under = ({ offsetX: x, offsetY: y }) => {
    const near = ringed.find((at) => Math.hypot(corner(at)[0] + side / 2 - x, corner(at)[1] + side / 2 - y) <= size + 2);
    return cells[near ?? Math.floor(y / size) * columns + Math.min(columns - 1, Math.floor(x / size))];
  };
  canvas.onmousemove = (event) => {
    const row = under(event);
    if (row) caption.replaceChildren(el("span.mono", `${row.file.path}:${row.new || row.old} `), ...describe(row.origin));
  };
  canvas.onclick = (event) => {
    if (under(event)) location.hash = rowAddress(under(event));
  };
}

function originLink(origin, label) {
  const first = review.files.find((file) => file.changed.some((row) => row.origin === origin));
  const node = link("a.mono", rowAddress(first.changed.find((row) => row.origin === origin)), label);
  node.addEventListener("click", () => setFilter({ origin }, false));
  return node;
}

function originRows(entries) {
  return el("table", entries.map(([origin, label, detail]) => el("tr",
    el("td.tight", origin ? originLink(origin, label) : el("span.mono.soft", label)),
    el("td", detail),
    el("td.tight.number.soft", origin ? count(origin.lines, "line") : ""))));
}

function originCards() {
  return Object.entries(review.kinds).map(([kind, lines]) => {
    const some = review.origins.filter((origin) => origin.kind === kind);
    const rows = () => originRows(some.map((origin) => [origin, origin.label, origin.detail]));
    return card([swatch(kind), review.meanings[kind]], count(lines, "line"), rows);
  });
}

function functionCards() {
  return ["added", "removed", "changed", "moved"].map((change) => {
    const some = review.functions.filter((each) => each.change === change);
    const side = change === "removed" ? "old" : "new";
    const inFile = (path) => el("div.point.names",
      el("div.mono.soft", path),
      some.filter((each) => each.path === path).map((each) => link("a.mono", address(path, side, each.line), each.name)));
    return some.length ? card(change, number(some.length), () => [...new Set(some.map((each) => each.path))].map(inFile)) : null;
  });
}

function logCard() {
  if (!review.log) return el("p.soft", "There is none to show: that takes a git repository with both releases.");
  const byHash = new Map(review.origins.filter((o) => o.kind === "upstream").map((o) => [o.label, o]));
  const rows = () => originRows(review.log.map(({ hash, subject }) => (
    [byHash.get(hash.slice(0, 12)), hash.slice(0, 12), subject]
  )));
  return card(count(review.log.length, "commit"), "newest first; a link shows only that commit's lines", rows, { open: review.log.length < 30 });
}

function showOverview(main) {
  const canvas = set(el("canvas"), { role: "img", "aria-label": "Each changed line, coloured by its origin" });
  const caption = set(el("div.soft", "Each cell is one changed line. Point at it for its origin; click to go there."), { id: "under-map" });
  const fact = (name, value) => value && el("span", el("span.soft", name), value);
  const eyes = review.needs_eyes;
  const total = review.added + review.removed;
  const share = (lines) => (lines * 1000 < total ? "" : ` (${(100 * lines / total).toFixed(1)}%)`);
  main.replaceChildren(el("div.overview",
    review.caveats.map((caveat) => el("p.caveat", caveat)),
    el(`h1.${review.ok ? "good" : "bad"}`, review.verdict),
    el("div.facts",
      fact("Upstream", `${review.base ?? "no base"} → ${review.release} ${review.commit?.slice(0, 12) ?? ""}`),
      fact("Tree", review.kernel && `Linux ${review.kernel}`),
      fact("Size", `${count(review.files.length, "file")}, +${number(review.added)} −${number(review.removed)}`),
      fact("Signature", review.signature)),
    el("h2", "Where the lines come from"),
    canvas,
    el("div.legend", Object.entries(review.kinds).map(([kind, lines]) => (
      el("span", swatch(kind), el("b", number(lines)), " ", review.meanings[kind], el("span.soft", share(lines)))
    ))),
    caption,
    el("h2", "Needs eyes", el("span.soft", `${count(eyes.lines, "line")} as text, ${eyes.percent.toFixed(1)}% of the patch`)),
    sections.map((section) => sectionCard(section)),
    resultsView(),
    el("h2", "Origins"), originCards(),
    el("h2", "Functions"), review.functions.length ? functionCards() : el("p.soft", "None changed."),
    el("h2", "Upstream's log for the imported files"), logCard()));
  drawMap(canvas, caption);
}
