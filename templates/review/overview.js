// The first page: the verdict and any findings, a map of every changed line, and what needs eyes.

function itemLink(item, label) {
  if (!files.has(item.place.path)) return el("span.mono", label);
  return set(link("a.mono", address(item.place), label), { "data-item": item.at });
}

// The point's text, in which each name that has a line is a link.
function linkedText(point) {
  const parts = [];
  let done = 0;
  for (const item of point.links.length ? point.items : []) {
    const { name } = item.place;
    const word = new RegExp(`(?<!\\w)${name.replace(/[^\w ]/g, "\\$&")}(?!\\w)`);
    const start = done + Math.max(0, point.text.slice(done).search(word));
    parts.push(point.text.slice(done, start), itemLink(item, name));
    done = start + name.length;
  }
  return [parts, point.text.slice(done)];
}

function excerptView(lines) {
  const signed = (sign) => lines.filter((line) => line[0] === sign).map((line) => line.slice(1));
  const [minus, plus] = [signed("-"), signed("+")];
  return el("div.excerpt", lines.map((line) => {
    const other = minus.length === 1 && plus.length === 1 ? { "-": plus[0], "+": minus[0] }[line[0]] : undefined;
    const tone = { "+": ".add", "-": ".del" }[line[0]] ?? "";
    return el(`div${tone}`, line[0], highlighted(line.slice(1), { other, plain: !tone }));
  }));
}

function pointView(point) {
  const place = point.links.length ? el("span.mono.soft", point.path) : itemLink(point.items[0], placeName(point));
  point.node = el("div.point", point.path && place, linkedText(point), point.lines.length ? excerptView(point.lines) : null);
  return point.node;
}

function card(key, title, note, content, { open = false, fails = false } = {}) {
  return foldable(`details.card${fails ? ".fails" : ""}`, key, [title, el("span.soft", note)], content, open);
}

const sectionKey = (section) => `section ${section.id} in ${shownFile()?.path ?? ""}`;

function sectionCard(section, points = section.points) {
  const open = !(section.minor && points.length > 10);
  return card(sectionKey(section), section.title, number(points.length), () => points.map(pointView), { open, fails: section.fails });
}

// The address of the first line that passes a filter, with only such lines shown.
function filteredAddress(changes) {
  const filter = { ...NO_FILTER, ...changes };
  const first = patchedFiles.find((file) => hasPassing(file, filter)).changed.find((row) => passes(row, filter));
  return address(placeOf(first), { ...filter, find: "" });
}

// The diff is that of the whole series, so a patch has no line in it that a later one rewrites.
function patchesCard() {
  const rows = () => el("table.patches", review.patches.map(({ subject, lines, files: paths }, at) => el("tr",
    el("td.tight", patchTag(at + 1)),
    el("td", lines ? link("a", filteredAddress({ patch: at + 1 }), subject || "(no subject)") : subject),
    el("td.number.soft", `${count(paths.length, "file")}, `, lines ? count(lines, "line") : "no line left after the later patches"))));
  return card("patches", `${review.patches.length} patches`, "a link shows only that patch's lines", rows, { open: true });
}

function originRows(entries) {
  return el("table", entries.map(([origin, label, detail]) => el("tr",
    el("td.tight", origin ? link("a.mono", filteredAddress({ origin }), label) : el("span.mono.soft", label)),
    el("td", detail),
    el("td.tight.number.soft", origin ? count(origin.lines, "line") : ""))));
}

function originCards() {
  return Object.entries(review.kinds).map(([kind, lines]) => {
    const some = review.origins.filter((origin) => origin.kind === kind && origin.lines);
    const rows = () => originRows(some.map((origin) => [origin, origin.label, origin.detail]));
    return card(`origins ${kind}`, [swatch(kind), review.meanings[kind]], count(lines, "line"), rows);
  });
}

function functionCards() {
  return ["added", "removed", "changed", "moved"].map((change) => {
    const some = review.functions.filter((each) => each.change === change);
    const side = change === "removed" ? "old" : "new";
    const inFile = (path) => el("div.point.names",
      el("div.mono.soft", path),
      some.filter((each) => each.path === path).map((each) => link("a.mono", address({ ...each, side }), each.name)));
    return some.length ? card(`functions ${change}`, change, number(some.length), () => [...new Set(some.map((each) => each.path))].map(inFile)) : null;
  });
}

function logCard() {
  if (!review.log) return el("p.soft", "There is none to show: that takes a git repository with both releases.");
  const byHash = new Map(review.origins.filter((o) => o.kind === "upstream").map((o) => [o.label, o]));
  const rows = () => originRows(review.log.map(({ hash, subject }) => (
    [byHash.get(hash.slice(0, 12)), hash.slice(0, 12), subject]
  )));
  return card("log", count(review.log.length, "commit"), "newest first; a link shows only that commit's lines", rows, { open: review.log.length < 30 });
}

function showOverview() {
  const canvas = set(el("canvas"), { role: "img", "aria-label": "Each changed line, coloured by its origin" });
  const caption = set(el("div.soft", "Each cell is one changed line. Point at it for its origin; click to go there."), { id: "under-map" });
  const fact = (name, value) => value && el("span", el("span.soft", name), value);
  const eyes = review.needs_eyes;
  const ofPatch = eyes.percent <= 100 ? `, ${eyes.percent.toFixed(1)}% of the patch` : "";
  const total = review.added + review.removed;
  const share = (lines) => (lines * 1000 < total ? "" : ` (${(100 * lines / total).toFixed(1)}%)`);
  const [findings, others] = [true, false].map((fails) => sections.filter((section) => section.fails === fails));
  refill(main, el("div.overview",
    review.caveats.map((caveat) => el("p.caveat", caveat)),
    el(`h1.${review.ok ? "good" : "bad"}`, review.verdict),
    findings.map((section) => sectionCard(section)),
    el("div.facts",
      fact("Upstream", `${review.base ?? "no base"} → ${review.release} ${review.commit?.slice(0, 12) ?? ""}`),
      fact("Tree", review.kernel && `Linux ${review.kernel}`),
      fact("Size", `${count(patchedFiles.length, "file")}, +${number(review.added)} −${number(review.removed)}`),
      fact("Signature", review.signature)),
    isSeries && patchesCard(),
    el("h2", "Where the lines come from"),
    canvas,
    el("div.legend", Object.entries(review.kinds).map(([kind, lines]) => (
      el("span", swatch(kind), el("b", number(lines)), " ", review.meanings[kind], el("span.soft", share(lines)))
    ))),
    caption,
    el("h2", "Needs eyes", el("span.soft", `${count(eyes.lines, "line")} as text${ofPatch}`)),
    findings.length > 0 && el("p.soft", "The findings are at the top of the page."),
    others.map((section) => sectionCard(section)),
    resultsView(),
    el("h2", "Origins"), originCards(),
    el("h2", "Functions"), review.functions.length ? functionCards() : el("p.soft", "None changed."),
    el("h2", "Upstream's log for the imported files"), logCard()));
  drawMap(canvas, caption);
}
