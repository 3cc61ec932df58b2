"""Say what a pick does: in its commit, on the terminal and as JSON.

A review writes the commit's text again, and compares. Its trailers have no `Freeze-Format`, which
marks an import, since a pick does not move the tree's base.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from freeze_tool import __version__
from freeze_tool.git.commit import Author, Commit
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.patch import provenance, words
from freeze_tool.patch.citation import Citation
from freeze_tool.patch.mail import Step, paragraphs, wrap
from freeze_tool.patch.provenance import Ref, Trailer
from freeze_tool.pick.earlier import Earlier
from freeze_tool.pick.place import Part
from freeze_tool.pick.plan import Blocked, Outcome, Pick
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import count, one_line
from freeze_tool.update.abi import INTERFACE
from freeze_tool.update.options import SIDES, Options
from freeze_tool.vendored.resolutions import Resolution, how_settled

MARK = "Freeze-Pick"
CREDIT = "That commit was written by"


@dataclass(frozen=True)
class Record:
    """Enough to make a pick again."""

    commit: str
    tool: str
    rules: str
    options: tuple[str, ...]
    resolutions: tuple[tuple[str, str, str], ...]
    base: Ref | None = None
    recipe: Citation | None = None

    def trailers(self) -> list[Trailer]:
        found = [(MARK, f"id={self.commit}"), ("Freeze-Version", self.tool)]
        found.append(("Freeze-Rules", f"digest={self.rules}"))
        found += self.base.trailers("Base") if self.base else []
        found += [self.recipe.trailer] if self.recipe else []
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
            base = Ref.read(fields, "Base") if "Base" in fields else None
            recipe = Citation.read(fields)
            return cls(commit, fields["Version"][-1], rules, options, resolutions, base, recipe)
        except (KeyError, ValueError) as error:
            raise FreezeError(
                "the Freeze-* trailers of this pick are damaged", "Ask for the patch again."
            ) from error


def record(pick: Pick, recipe: Recipe, options: Options, cited: Citation | None = None) -> Record:
    used = ((r.key, r.take, r.text if r.take == "text" else "") for r in pick.placed.resolutions)
    base = Ref(pick.base.name, pick.base.commit, pick.base.digest(recipe)) if pick.base else None
    flags = tuple(options.flags())
    return Record(pick.commit.hash, __version__, recipe.digest, flags, tuple(used), base, cited)


def subject(commit: Commit, recipe: Recipe) -> str:
    summary = re.sub(rf"(?i)^{re.escape(recipe.name)}: ", "", one_line(commit.subject))
    return recipe.subject(summary or f"Backport upstream's {commit.hash[:12]}")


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


def author(commit: Commit, sender: Author, *, keep: bool) -> Author | None:
    """Choose who a pick is from. None stands for the sender.

    The kernel wants the author's sign-off, and nobody may write one for them. So upstream's author
    stays only if they gave it, or if the sender insists.
    """
    if keep:
        return commit.author
    if commit.author.email.lower() == sender.email.lower():
        return Author(sender.name, sender.email, commit.author.date)
    return words.signed_author(commit)


def step(pick: Pick, recipe: Recipe, made: Record, author: Author | None) -> Step:
    """Write a pick's commit. If upstream's `author` is not kept, the text credits them."""
    commit = pick.commit
    source = f"Backported from upstream {recipe.name},\n{words.cited(commit)}."
    if author:
        text = words.SIGN_OFF.sub("", commit.body)
        signers = [one_line(each[1]) for each in words.SIGN_OFF.finditer(commit.body)]
    else:
        source += "\n" + wrap(f"{CREDIT} {commit.author}.")
        text, signers = commit.body, []
    trailers = [("Signed-off-by", name) for name in dict.fromkeys(signers)]
    if page := recipe.link("commit", commit.hash):
        trailers.append(("Link", page))
    listed = [wrap(words.without_bare_hashes(item), "- ") for item in remarks(pick)]
    origin = wrap(f"The diff was generated by freeze {made.tool}, with `freeze pick`.")
    backport = "\n".join([origin, *(["It differs from upstream's:", *listed] if listed else [])])
    changed = [wrap(each.message, "- ") for each in pick.abi.described] if pick.abi else []
    interface = "\n".join([INTERFACE, *changed]) if changed else ""
    return Step(
        subject(commit, recipe),
        paragraphs(source, words.quoted_message(text), backport, interface),
        pick.changes,
        trailers=[*trailers, *made.trailers()],
        author=author,
        key=f"{recipe.name} {commit.hash}",
    )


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
