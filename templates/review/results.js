// The results of `freeze verify` and `freeze bench`.

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function table(heads, rows) {
  const cells = (tag, row) => el("tr", row.map((cell) => el(tag, cell)));
  return el("table", cells("th", heads), rows.map((row) => cells("td", row)));
}

const PLOT = { left: 170, right: 440, width: 500, top: 6, step: 18 };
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

// `rows` hold a label, a value before, one after, and perhaps a limit.
function barPlot(title, rows, format = number) {
  const most = Math.max(1, ...rows.flatMap((row) => row.slice(1)));
  const width = (value) => (PLOT.right - PLOT.left) * value / most;
  const marks = rows.map(([, before, after, limit], at) => {
    const y = rowMiddle(at);
    const x = PLOT.left + width(limit ?? 0);
    return svg("g", {},
      svg("title", {}, `${format(before)} before, ${format(after)} after`),
      svg("rect", { class: "before", x: PLOT.left, y: y - 7, width: width(before), height: 6 }),
      svg("rect", { class: "after", x: PLOT.left, y: y - 1, width: width(after), height: 7 }),
      limit ? svg("line", { class: "limit", x1: x, x2: x, y1: y - 9, y2: y + 9 }) : null,
      svg("text", { x: PLOT.right + 8, y: y + 4 }, format(after)));
  });
  return plot(`${title} (grey is before)`, rows.map((row) => row[0]), marks);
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

function benchView(result) {
  const rows = result.rows.filter((row) => row.before && row.compress_change && row.decompress_change);
  const both = (field) => rows.map((row) => [benchLabel(row), row.before[field], row.after[field]]);
  return [
    el("h2", "Bench", el("span.soft", `${result.toolchain}; ${result.cpu}`)),
    el("p.soft", `${result.note} A line is the interval of a change; grey is within the noise, and red is flagged.`),
    rows.length ? el("div.plots",
      changePlot("Compression speed", rows, "compress", result.threshold),
      changePlot("Decompression speed", rows, "decompress", result.threshold),
      barPlot("Ratio", both("ratio"), (ratio) => ratio.toFixed(3)),
      barPlot("Workspace to compress, in KiB", both("compress_workspace"), (n) => number(n >> 10)),
    ) : el("p", "Nothing was timed."),
  ];
}

function verifyView(result) {
  const status = (word) => el(`span.${{ passed: "good", failed: "bad" }[word] ?? "soft"}`, word);
  const last = Math.max(0, ...result.builds.map((build) => build.step));
  const built = result.builds.filter((build) => build.step === last && build.before.built && build.after.built);
  const label = (build) => `${build.arch}, ${build.config}`;
  const frame = (side) => Math.max(0, ...side.frames.map((each) => each.bytes));
  return [
    el("h2", "Verify", el("span.soft", `Linux ${result.kernel}`)),
    table(["Build", "Toolchain", "Patch", "Warnings", "Result"], result.builds.map((build) => [
      label(build), build.toolchain, build.step, `${build.before.warnings} → ${build.after.warnings}`,
      [status(build.status), " ", build.note],
    ])),
    result.boots.length ? table(["Boot", "Checks", "Result"], result.boots.map((boot) => [
      boot.arch,
      boot.checks.map((check) => el("div", `${check.name} (${check.kernel}) `, status(check.status))),
      [status(boot.status), " ", boot.note],
    ])) : null,
    result.unjudged.map((reason) => el("p.caveat", `Could not judge ${reason}`)),
    built.length ? el("div.plots",
      barPlot("Code size in bytes", built.map((b) => [label(b), b.before.code_bytes, b.after.code_bytes])),
      barPlot("Largest stack frame and its limit", built.map((b) => [label(b), frame(b.before), frame(b.after), b.frame_limit])),
    ) : null,
  ];
}

const resultsView = () => review.results.map((result) => ("builds" in result ? verifyView : benchView)(result));
