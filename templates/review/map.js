// The map on the overview: one cell for each changed line, file by file, with a gap after each.

function drawMap(canvas, caption) {
  const cells = patchedFiles.flatMap((file) => [...file.changed, null, null, null]);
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
  const rare = (row) => ["unexplained", "kept", "borrowed", "dropped", "resolution"].includes(row.origin.kind)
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
    if (row) refill(caption, el("span.mono", `${placeName(placeOf(row))} `), patchTag(row.patch), describe(row.origin));
  };
  canvas.onclick = (event) => {
    if (under(event)) go(address(placeOf(under(event))));
  };
}
