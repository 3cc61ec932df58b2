// The search, which looks in the paths of the files and in every one of their lines.

// Fewer letters than this are in nearly every line, so they are looked for in paths alone.
const SHORTEST_IN_LINES = 3;
const MOST_HITS_OF_A_FILE = 8;
const MOST_DEFINITIONS = 12;

const holds = (text, find) => text.toLowerCase().includes(find.toLowerCase());

function hitsIn(file, find = view.find) {
  if (find.length < SHORTEST_IN_LINES) return [];
  if (file.searched?.find !== find) file.searched = { find, rows: file.rows.filter((row) => holds(row.text, find)) };
  return file.searched.rows;
}

function listedFiles(settings = view) {
  const found = review.files.filter((file) => holds(file.path, settings.find) || hitsIn(file, settings.find).length);
  return filtering(settings) ? found.filter((file) => hasPassing(file, settings)) : found;
}

const isSearchedFor = (name) => Boolean(name) && name.toLowerCase() === view.find.toLowerCase();

// The very name comes first, and its definition after the patch before the one that it replaces.
function definitionsFound() {
  const rank = (row) => 2 * !isSearchedFor(row.name) + !row.new;
  const rows = listedFiles().flatMap((file) => hitsIn(file)).filter((row) => row.defines && holds(row.name, view.find));
  return rows.sort((a, b) => rank(a) - rank(b));
}

// Where Enter goes: to the definition of that name, to a file with that in its path, or to a line.
function bestFind() {
  const [definition] = definitionsFound();
  const listed = listedFiles();
  const byPath = listed.find((file) => holds(file.path, view.find));
  if (byPath && !isSearchedFor(definition?.name)) return byPath;
  return listed.length ? placeOf(definition ?? hitsIn(listed[0])[0]) : undefined;
}

function hitEntry(row, text) {
  const place = placeOf(row);
  const entry = link("a.hit", address(place), el("span.size", row.sign.trim(), place.line), el("span.mono", text));
  return set(entry, { title: `${placeName(place)}: ${row.text.trim()}` });
}

function hitEntries(file) {
  const rows = hitsIn(file);
  const more = rows.length - MOST_HITS_OF_A_FILE;
  return [
    rows.slice(0, MOST_HITS_OF_A_FILE).map((row) => hitEntry(row, row.text.trim())),
    more > 0 && link("a.hit", address(placeOf(rows[MOST_HITS_OF_A_FILE])), `and ${number(more)} more, marked in the file`),
  ];
}

function definitionEntries() {
  const rows = definitionsFound().slice(0, MOST_DEFINITIONS);
  return rows.length ? el("div.definitions", el("b.soft", "Definitions"), rows.map((row) => hitEntry(row, row.name))) : null;
}
