// The results of `freeze verify` and `freeze bench`.

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function table(heads, rows) {
  // A narrow window stacks the cells, each behind its own heading.
  const cells = (tag, row) => el("tr", row.map((cell, at) => set(el(tag, cell), { "data-head": heads[at] })));
  return el("div.figures", el("table", cells("th", heads), rows.map((row) => cells("td", row))));
}

const fromTo = (before, after, format = number) => (before === undefined ? format(after) : `${format(before)} → ${format(after)}`);
const flaggedIf = (flagged, text) => (flagged ? el("b.bad", `${text} flagged`) : text);

const PLOT = { left: 150, right: 440, barsRight: 335, width: 500, top: 6, step: 18 };
const rowMiddle = (at) => PLOT.top + PLOT.step * (at + 0.5);

// A plot with a labelled row for each of `labels`, and `marks` drawn under those labels.
function plot(title, labels, marks) {
  const height = PLOT.top + PLOT.step * (labels.length + 1);
  const names = labels.map((label, at) => (
    svg("text", { x: PLOT.left - 8, y: rowMiddle(at) + 4, "text-anchor": "end" }, label)
  ));
  const frame = { viewBox: `0 0 ${PLOT.width} ${height}`, role: "img", "aria-label": title };
  return el("div", el("h3", title), svg("svg", frame, marks, names));
}

// Each of `rows` has a label and the values before and after, and may have a limit or be flagged.
function barPlot(title, rows, format = number) {
  const most = Math.max(1, ...rows.flatMap(({ before, after, limit = 0 }) => [before, after, limit]));
  const width = (value) => (PLOT.barsRight - PLOT.left) * value / most;
  const marks = rows.map(({ before, after, limit, flagged }, at) => {
    const y = rowMiddle(at);
    const x = PLOT.left + width(limit ?? 0);
    const change = `${fromTo(before, after, format)}${flagged ? " flagged" : ""}`;
    // The text stands beside the limit's line, so the limit comes first.
    const figures = limit ? `limit ${format(limit)} (${change})` : change;
    return svg("g", { class: flagged ? "worse" : "" },
      svg("rect", { class: "before", x: PLOT.left, y: y - 7, width: width(before), height: 6 }),
      svg("rect", { class: "after", x: PLOT.left, y: y - 1, width: width(after), height: 7 }),
      limit ? svg("line", { class: "limit", x1: x, x2: x, y1: y - 9, y2: y + 9 }) : null,
      svg("text", { x: PLOT.barsRight + 8, y: y + 4 }, figures));
  });
  return plot(`${title} (grey is before)`, rows.map((row) => row.label), marks);
}

const benchLabel = (row) => `${row.workload}, level ${row.level}`;
const percent = (value) => `${value > 0 ? "+" : ""}${value.toFixed(1)}%`;

function changePlot(title, rows, what, threshold) {
  const changes = rows.map((row) => row[`${what}_change`]);
  const reach = Math.ceil(Math.max(threshold * 2, ...changes.flatMap((c) => [-c.low, c.high])));
  const x = (value) => PLOT.left + (PLOT.right - PLOT.left) * (value + reach) / (2 * reach);
  const bottom = PLOT.top + PLOT.step * rows.length;
  const band = { x: x(-threshold), y: PLOT.top, width: x(threshold) - x(-threshold), height: bottom - PLOT.top };
  const marks = changes.map((change, at) => {
    const y = rowMiddle(at);
    const kind = rows[at].flagged.includes(what) ? "flagged" : change.real ? "real" : "noise";
    return [
      svg("line", { class: kind, x1: x(change.low), x2: x(change.high), y1: y, y2: y }),
      svg("circle", { class: kind, cx: x(change.percent), cy: y, r: 3 }),
      svg("text", { x: PLOT.right + 8, y: y + 4 }, percent(change.percent)),
    ];
  });
  const ticks = [[-reach, `${reach}% slower`, "start"], [0, "0", "middle"], [reach, `${reach}% faster`, "end"]];
  return plot(title, rows.map(benchLabel), [
    svg("rect", { class: "band", ...band }),
    svg("line", { class: "axis", x1: x(0), x2: x(0), y1: PLOT.top, y2: bottom }),
    ticks.map(([at, text, anchor]) => (
      svg("text", { class: "tick", x: x(at), y: bottom + 13, "text-anchor": anchor }, text)
    )),
    marks,
  ]);
}

const asRatio = (ratio) => ratio.toFixed(3);
const asKiB = (bytes) => number(Math.floor(bytes / 1024));

function speedCell(row, what) {
  const change = row[`${what}_change`];
  const speeds = fromTo(row.before?.[what].mb_per_s, row.after[what].mb_per_s, (speed) => number(Math.round(speed)));
  if (!change) return speeds;
  return [`${speeds}, `, flaggedIf(row.flagged.includes(what), percent(change.percent)), !change.real && el("span.soft", " noise")];
}

// Another codec is timed only for comparison, and has no figures from before.
function benchTable(rows) {
  const heads = ["Workload", "Codec", "Ratio", "Compression, MB/s", "Decompression, MB/s", "Workspace, KiB"];
  return table(heads, rows.map((row) => [
    row.workload,
    row.level ? `${row.codec} ${row.level}` : row.codec,
    flaggedIf(row.flagged.includes("ratio"), fromTo(row.before?.ratio, row.after.ratio, asRatio)),
    speedCell(row, "compress"),
    speedCell(row, "decompress"),
    fromTo(row.before?.compress_workspace, row.after.compress_workspace, asKiB),
  ]));
}

function benchView(result) {
  const rows = result.rows.filter((row) => row.before && row.compress_change && row.decompress_change);
  const both = (field) => rows.map((row) => (
    { label: benchLabel(row), before: row.before[field], after: row.after[field], flagged: row.flagged.includes(field) }
  ));
  return [
    el("h2", "Bench", el("span.soft", `${result.toolchain}; ${result.cpu}`)),
    el("p.soft", `${result.note} A loss of over ${result.threshold}% is flagged.`),
    result.rows.length ? benchTable(result.rows) : el("p", "Nothing was timed."),
    rows.length > 0 && el("div.plots",
      changePlot("Compression speed", rows, "compress", result.threshold),
      changePlot("Decompression speed", rows, "decompress", result.threshold),
      barPlot("Ratio", both("ratio"), asRatio),
      barPlot("Workspace to compress, in KiB", both("compress_workspace"), asKiB)),
    rows.length > 0 && el("p.soft", "A line is the interval of a change. Grey is within the noise, and red is flagged."),
  ];
}

const buildLabel = (build) => `${build.arch}, ${build.config}`;
const largestFrame = (side) => Math.max(0, ...side.frames.map((each) => each.bytes));
const statusWord = (word) => el(`span.${{ passed: "good", failed: "bad" }[word] ?? "soft"}`, word);

function buildsTable(builds) {
  const figure = ({ before, after }, of) => (after.built && of(after) ? fromTo(before.built ? of(before) : undefined, of(after)) : "");
  const heads = ["Build", "Toolchain", "Patch", "Warnings", "Code, bytes", "Largest frame", "Frame limit", "Result"];
  return table(heads, builds.map((build) => [
    buildLabel(build), build.toolchain, build.step, fromTo(build.before.warnings, build.after.warnings),
    figure(build, (side) => side.code_bytes), figure(build, largestFrame), build.frame_limit ? number(build.frame_limit) : "",
    [statusWord(build.status), " ", build.note],
  ]));
}

function verifyView(result) {
  const last = Math.max(0, ...result.builds.map((build) => build.step));
  const built = result.builds.filter((build) => build.step === last && build.before.built && build.after.built);
  const bars = (build, of) => ({ label: buildLabel(build), before: of(build.before), after: of(build.after) });
  return [
    el("h2", "Verify", el("span.soft", `Linux ${result.kernel}`)),
    buildsTable(result.builds),
    result.boots.length > 0 && table(["Boot", "Checks", "Result"], result.boots.map((boot) => [
      boot.arch,
      boot.checks.map((check) => el("div", `${check.name} (${check.kernel}) `, statusWord(check.status))),
      [statusWord(boot.status), " ", boot.note],
    ])),
    result.unjudged.map((reason) => el("p.caveat", `Could not judge ${reason}`)),
    built.length > 0 && el("div.plots",
      barPlot("Code size in bytes", built.map((build) => bars(build, (side) => side.code_bytes))),
      barPlot("Largest stack frame in bytes", built.map((build) => ({ ...bars(build, largestFrame), limit: build.frame_limit })))),
  ];
}

const resultsView = () => review.results.map((result) => ("builds" in result ? verifyView : benchView)(result));
