// Colouring one line of C, and marking the part in which it differs from its counterpart.

const KEYWORDS = new Set((
  "break case char const continue default do double else enum extern float for goto if inline int " +
  "long register return short signed size_t sizeof static struct switch typedef union unsigned " +
  "void volatile while"
).split(" "));
const TOKEN = /(\/\*.*?(?:\*\/|$)|\/\/.*)|("(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*')|(^\s*#\s*\w+)|(\d[\w.]*)|(\w+)/g;

function tokens(text, inComment) {
  const found = [];
  let from = 0;
  if (inComment) {
    from = text.includes("*/") ? text.indexOf("*/") + 2 : text.length;
    found.push([0, from, "comment"]);
  }
  for (const match of text.slice(from).matchAll(TOKEN)) {
    const kind = ["comment", "string", "directive", "number"].find((_, at) => match[at + 1])
      ?? (KEYWORDS.has(match[0]) && "keyword");
    if (kind) found.push([from + match.index, from + match.index + match[0].length, kind]);
  }
  return found;
}

// The span of `text` that `other` lacks, in whole words; none if the two have little in common.
function differing(text, other) {
  const most = Math.min(text.length, other.length);
  let head = 0;
  let tail = 0;
  while (head < most && text[head] === other[head]) head++;
  while (head && /\w/.test(text[head - 1]) && /\w/.test((text[head] ?? "") + (other[head] ?? ""))) head--;
  while (tail < most - head && text.at(-1 - tail) === other.at(-1 - tail)) tail++;
  while (tail && /\w/.test(text.at(-tail)) && /\w/.test((text.at(-1 - tail) ?? "") + (other.at(-1 - tail) ?? ""))) tail--;
  const shared = (text.slice(0, head) + text.slice(text.length - tail)).trim().length;
  return shared * 3 >= Math.max(text.trim().length, other.trim().length) ? [head, text.length - tail] : null;
}

function highlighted(text, { inComment = false, other, plain = false } = {}) {
  const spans = plain || text.length > 2000 ? [] : tokens(text, inComment);
  const [low, high] = (other !== undefined && differing(text, other)) || [0, 0];
  const cuts = [...new Set([0, low, high, text.length, ...spans.flatMap(([a, b]) => [a, b])])];
  cuts.sort((a, b) => a - b);
  return cuts.slice(1).map((end, at) => {
    const start = cuts[at];
    const span = spans.find(([a, b]) => a <= start && end <= b);
    const piece = span ? el(`span.t-${span[2]}`, text.slice(start, end)) : text.slice(start, end);
    return low <= start && end <= high ? el("mark", piece) : piece;
  });
}
