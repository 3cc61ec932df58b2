"""Picks for the terminal, and as JSON."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from freeze_tool import __version__
from freeze_tool.git.commit import Commit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.patch import mail, provenance, words
from freeze_tool.patch.diff import make_diff
from freeze_tool.patch.mail import WIDTH, paragraphs, wrap
from freeze_tool.patch.provenance import Trailer
from freeze_tool.pick.earlier import Earlier
from freeze_tool.pick.place import Part
from freeze_tool.pick.plan import Blocked, Outcome, Pick
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import count, one_line, readable
from freeze_tool.update.abi import INTERFACE
from freeze_tool.update.options import SIDES, Options
from freeze_tool.vendored.resolutions import Resolution, how_settled

# What a pick's commit says. A review writes it again, and compares.
#
# The trailers have no `Freeze-Format`, which marks an import: a pick does not move the tree's base.


MARK = "Freeze-Pick"
_SIGN_OFF = re.compile(r"(?im)^Signed-off-by:[ \t]*(\S.*<\S+@\S+>)[ \t]*$\n?")
# In a kernel, stable's tools would follow upstream's Fixes:, and git would mail its Cc:.
_ACTED_ON = re.compile(r"(?i)\s*(?:[\w-]+-by|cc|to|fixes|closes|change-id):|#|\w+:\s*https?:|---")
_HASH = re.compile(
    r"(?i)(?:(?<=commit\s)(?=[a-f]*\d)[0-9a-f]{5,}\b|(?<!\S)[0-9a-f]{12,40}(?![\w=]))"
)


@dataclass(frozen=True)
class Record:
    """Enough to make a pick again."""

    commit: str
    tool: str
    rules: str
    options: tuple[str, ...]
    resolutions: tuple[tuple[str, str, str], ...]

    def trailers(self) -> list[Trailer]:
        found = [(MARK, f"id={self.commit}"), ("Freeze-Version", self.tool)]
        found.append(("Freeze-Rules", f"digest={self.rules}"))
        found += [("Freeze-Options", option) for option in self.options]
        return [*found, *provenance.resolution_trailers(self.resolutions)]

    def chosen(self) -> Options:
        """For a review, which runs nothing of the tree's."""
        answers = {key: Resolution(key, take, text) for key, take, text in self.resolutions}
        prefer = next((side for side in SIDES if f"--prefer={side}" in self.options), None)
        keep_exports = "--keep-exports" in self.options
        return Options(
            prefer=prefer, resolutions=answers, keep_exports=keep_exports, compiles=False
        )

    @classmethod
    def read(cls, message: str) -> "Record | None":
        fields = provenance.read_fields(message)
        if "Pick" not in fields:
            return None
        try:
            (commit,) = re.findall(r"^id=([0-9a-f]{40}|[0-9a-f]{64})$", " ".join(fields["Pick"]))
            rules = fields["Rules"][-1].removeprefix("digest=")
            resolutions = provenance.read_resolutions(fields, "[=:]")
            options = tuple(fields.get("Options", ()))
            return cls(commit, fields["Version"][-1], rules, options, resolutions)
        except (KeyError, ValueError) as error:
            raise FreezeError(
                "the Freeze-* trailers of this pick are damaged", "Ask for the patch again."
            ) from error


def record(pick: Pick, recipe: Recipe, options: Options) -> Record:
    used = ((r.key, r.take, r.text if r.take == "text" else "") for r in pick.placed.resolutions)
    return Record(pick.commit.hash, __version__, recipe.digest, tuple(options.flags()), tuple(used))


def subject(commit: Commit, recipe: Recipe) -> str:
    summary = re.sub(rf"(?i)^{re.escape(recipe.name)}: ", "", one_line(commit.subject))
    return recipe.subject(summary or f"Backport upstream's {commit.hash[:12]}")


def _citation(commit: Commit, library: str) -> str:
    """checkpatch.pl wants a commit's subject after its hash, balanced and within three lines."""
    cited = f"commit {commit}"
    is_plain = not re.search(r"[()]", re.sub(r"\([^()]*\)", "", commit.subject))
    if not is_plain or wrap(cited).count("\n") > 2 or _HASH.search(commit.subject):
        cited = f"its commit [{commit.hash[:12]}]"
    return f"Backported from upstream {library},\n{wrap(cited + '.')}"


def _upstreams_lines(body: str) -> Iterator[str]:
    """Its words all stay. What git, patch(1) or a kernel's tools would act on is quoted."""
    for line in re.split(r"\r\n?|\n", _HASH.sub(r"[\g<0>]", readable(body))):
        line = "".join(c if c.isprintable() or c == "\t" else " " for c in line).rstrip()
        indent = line[: len(line) - len(line.lstrip())]
        hanging = indent + ("  " if re.match(r"\s*[-*] ", line) else "")
        # Two columns are kept free for the quotation mark.
        pieces = [line] if len(line) <= WIDTH - 2 else _broken(line, indent, hanging)
        for piece in pieces:
            yield f"> {piece}" if _ACTED_ON.match(piece) or words.is_misread(piece) else piece


def _broken(line: str, first: str, rest: str) -> list[str]:
    if len(line) <= WIDTH and not (_ACTED_ON.match(line) or words.is_misread(line)):
        return [line]
    return [piece[2:] for piece in wrap(line, f"  {first}", f"  {rest}").split("\n")]


def remark(part: Part) -> str:
    """What a reader of upstream's commit would not expect of one of its parts, if anything."""
    name = part.where or part.path
    if part.verdict == Verdict.RESOLVED:
        return f"{name}: {how_settled(part)}"
    if part.verdict == Verdict.NO_PLACE:
        return f"{name}: a change to a comment is left out, as the tree lacks that comment"
    if part.verdict == Verdict.SAME:
        return "" if part.comment_only else f"{name}: the tree already has part of the change"
    elsewhere = [to for to in part.went_to if (to.path, to.name) != (part.path, part.where)]
    places = " and ".join(f"{to.name} in {to.path}" for to in elsewhere)
    return f"{name}: the tree has this code as {places}" if places else ""


def remarks(pick: Pick) -> list[str]:
    found = [*map(remark, pick.placed.parts), *(f"{n.path} {n.what}" for n in pick.adaptations)]
    return list(dict.fromkeys(filter(None, found)))


def describe(pick: Pick, recipe: Recipe, made: Record) -> tuple[str, list[Trailer]]:
    """The body and the trailers."""
    commit = pick.commit
    text = "\n".join(_upstreams_lines(_SIGN_OFF.sub("", commit.body)))
    listed = [wrap(_HASH.sub(r"[\g<0>]", item), "- ") for item in remarks(pick)]
    origin = wrap(f"The diff was generated by freeze {made.tool}, with `freeze pick`.")
    backport = "\n".join([origin, *(["It differs from upstream's:", *listed] if listed else [])])
    trailers = [("Signed-off-by", one_line(name)) for name in _SIGN_OFF.findall(commit.body)]
    if page := recipe.link("commit", commit.hash):
        trailers.append(("Link", page))
    changed = [wrap(each.message, "- ") for each in pick.abi.described] if pick.abi else []
    interface = "\n".join([INTERFACE, *changed]) if changed else ""
    body = paragraphs(_citation(commit, recipe.name), text, backport, interface)
    return body, [*dict.fromkeys(trailers), *made.trailers()]


def mails(
    tree: KernelTree, picks: Sequence[Pick], recipe: Recipe, options: Options, own: words.OwnWords
) -> dict[str, str]:
    """One for each pick, by its file name. Each has upstream's author, and the sender's words."""
    found = {}
    for number, pick in enumerate(picks, 1):
        body, trailers = describe(pick, recipe, record(pick, recipe, options))
        diff = make_diff(tree.read, pick.changes)
        # A sender who wrote upstream's commit signs once, at the end.
        trailers = [each for each in trailers if each not in (*own.trailers, *own.sign_off)]
        commit = own.onto(mail.Mail(subject(pick.commit, recipe), body, diff, trailers))
        found[commit.file_name(number)] = mail.render(
            commit, pick.commit.author, number, len(picks)
        )
        tree = tree.overlaid(pick.changes)
    return found


def _lines(pick: Pick) -> Iterator[str]:
    if pick.outcome == Outcome.IN_TREE:
        yield f"The tree already has {pick.commit}."
        return
    if pick.outcome == Outcome.NO_CHANGE:
        yield f"Nothing in the kernel's copy is changed by {pick.commit}."
    else:
        yield f"Picked {pick.commit}: {', '.join(pick.changes)}"
    yield from (f"  {remark}" for remark in remarks(pick))
    if pick.abi:
        yield f"  exports: {pick.abi}"


def as_text(picks: Sequence[Pick]) -> str:
    lines = [line for pick in picks for line in _lines(pick)]
    judged = (line for pick in picks if pick.judgement for line in pick.judgement.lines())
    lines += dict.fromkeys(judged)
    return "\n".join(lines)


def as_json(pick: Pick) -> dict[str, object]:
    return {
        **pick.commit.as_json(),
        "outcome": pick.outcome,
        "files": sorted(pick.changes),
        "remarks": [] if pick.outcome == Outcome.IN_TREE else remarks(pick),
        "adaptations": [asdict(note) for note in pick.adaptations],
        "judged": pick.judgement and pick.judgement.as_json(),
        "interface": [finding.as_json() for finding in pick.abi.types] if pick.abi else [],
        "abi": pick.abi and pick.abi.as_json(),
    }


def way_out(blocked: Blocked, earlier: Earlier, base: str) -> str:
    """What the search for earlier commits found."""
    if not earlier.touching:
        return f"No upstream commit since {base} explains that. See the kernel's own changes."
    lines = [f"These lines were changed by {count(len(earlier.touching), 'earlier commit')}:"]
    lines += [f"  {commit}" for commit in earlier.touching]
    if earlier.series:
        before = earlier.series[: earlier.series.index(blocked.commit)]
        lines += ["It applies after:", *(f"  {commit}" for commit in before)]
        lines.append(f"Pick these: {' '.join(commit.hash[:12] for commit in earlier.series)}")
    else:
        lines.append(f"They do not make it apply: {earlier.why_not}.")
    return "\n  ".join(lines)
