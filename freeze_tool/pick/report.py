"""Say what a pick does: in its commit, on the terminal and as JSON.

A review writes the commit's text again, and compares. Its trailers have no `Freeze-Format`, which
marks an import, since a pick does not move the tree's base.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from freeze_tool import __version__
from freeze_tool.git.commit import Author, Commit
from freeze_tool.merge.verdicts import Verdict
from freeze_tool.patch import provenance, words
from freeze_tool.patch.citation import Citation
from freeze_tool.patch.mail import Step, paragraphs, wrap
from freeze_tool.patch.provenance import Ref, Trailer
from freeze_tool.pick.place import Part
from freeze_tool.pick.plan import Pick, PickOutcome
from freeze_tool.pick.portion import Portion
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import one_line
from freeze_tool.update.abi import INTERFACE
from freeze_tool.update.options import SIDES, Options
from freeze_tool.vendored.resolutions import Resolution, how_settled

MARK = "Freeze-Pick"
CREDIT = "That commit was written by"


def _omission(value: str) -> tuple[str, bool]:
    ((when, commit),) = re.findall(r"^(earlier|later)=([0-9a-f]{40}|[0-9a-f]{64})$", value)
    return commit, when == "earlier"


@dataclass(frozen=True)
class PickRecord:
    """Enough to make a pick again."""

    commit: str
    tool: str
    rules: str
    options: tuple[str, ...]
    resolutions: tuple[tuple[str, str, str], ...]
    base: Ref | None = None
    recipe: Citation | None = None
    left_out: tuple[tuple[str, bool], ...] = field(default=(), kw_only=True)
    """The hash of each commit that --alone does without, and whether it is an earlier one."""

    def trailers(self) -> list[Trailer]:
        found = [(MARK, f"id={self.commit}"), ("Freeze-Version", self.tool)]
        found.append(("Freeze-Rules", f"digest={self.rules}"))
        found += self.base.trailers("Base") if self.base else []
        found += [self.recipe.trailer] if self.recipe else []
        found += [("Freeze-Options", option) for option in self.options]
        for commit, is_earlier in self.left_out:
            found.append(("Freeze-Omits", f"{'earlier' if is_earlier else 'later'}={commit}"))
        return [*found, *provenance.resolution_trailers(self.resolutions)]

    def portion(self, commit: Commit) -> Portion:
        return Portion.read(commit, self.options)

    def chosen(self) -> Options:
        """For a review, which runs nothing of the tree's."""
        answers = {key: Resolution(key, take, text) for key, take, text in self.resolutions}
        prefer = next((side for side in SIDES if f"--prefer={side}" in self.options), None)
        keep_exports = "--keep-exports" in self.options
        return Options(
            prefer=prefer, resolutions=answers, keep_exports=keep_exports, compiles=False
        )

    @classmethod
    def read(cls, message: str) -> "PickRecord | None":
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
            found = cls(commit, fields["Version"][-1], rules, options, resolutions, base, recipe)
            return replace(found, left_out=tuple(map(_omission, fields.get("Omits", ()))))
        except (KeyError, ValueError) as error:
            raise FreezeError(
                "the Freeze-* trailers of this pick are damaged", "Ask for the patch again."
            ) from error


def record(
    pick: Pick, recipe: Recipe, options: Options, cited: Citation | None = None
) -> PickRecord:
    used = ((r.key, r.take, r.text if r.take == "text" else "") for r in pick.placed.resolutions)
    base = Ref(pick.base.name, pick.base.commit, pick.base.digest(recipe)) if pick.base else None
    flags = (*options.flags(), *pick.portion.flags())
    made = PickRecord(pick.commit.hash, __version__, recipe.digest, flags, tuple(used), base, cited)
    return replace(made, left_out=tuple((c.hash, is_earlier) for c, is_earlier in pick.left_out))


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


def _of_portion(portion: Portion) -> Iterator[str]:
    if portion.only:
        yield f"only the changes to {portion.described} are taken"
    for name in portion.without:
        yield f"{name}: left out, as the tree lacks the code that it changes there"


def remarks(pick: Pick) -> list[str]:
    found = [*_of_portion(pick.portion), *map(remark, pick.placed.parts)]
    if pick.changes and pick.base is None:
        found.append("the copy is a port by hand, so its names and layout are kept")
        if pick.portion.alone:
            found.append("it depends on lines that the port has otherwise than upstream had")
    found += [f"{note.path} {note.what}" for note in pick.adaptations]
    return list(dict.fromkeys(filter(None, found)))


def _omissions(pick: Pick) -> str:
    lines = ["It is picked alone, without these upstream commits:"] if pick.left_out else []
    for commit, is_earlier in pick.left_out:
        lines.append(f"{'An earlier one that it needs' if is_earlier else 'A later fix'},")
        lines.append(f"{words.cited(commit)}.")
    return "\n".join(lines)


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


def step(pick: Pick, recipe: Recipe, made: PickRecord, author: Author | None) -> Step:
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
        paragraphs(source, words.quoted_message(text), backport, _omissions(pick), interface),
        pick.changes,
        trailers=[*trailers, *made.trailers()],
        author=author,
        key=f"{recipe.name} {commit.hash}",
    )


def _lines(pick: Pick) -> Iterator[str]:
    if pick.outcome == PickOutcome.IN_TREE:
        yield f"The tree already has {pick.commit}."
        return
    if pick.outcome == PickOutcome.NOT_AFFECTED:
        yield f"The tree is not affected by {pick.commit}, since {pick.evidence}."
        return
    if pick.outcome == PickOutcome.NO_CHANGE:
        yield f"Nothing in the kernel's copy is changed by {pick.commit}."
    else:
        yield f"Picked {pick.commit}: {', '.join(pick.changes)}"
    yield from (f"  {remark}" for remark in remarks(pick))
    for commit, is_earlier in pick.left_out:
        yield f"  left out: {commit}, {'which it needs' if is_earlier else 'a later fix'}"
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
        "remarks": remarks(pick)
        if pick.outcome in (PickOutcome.PICKED, PickOutcome.NO_CHANGE)
        else [],
        "evidence": pick.evidence or None,
        "left_out": [commit.as_json() for commit, _ in pick.left_out],
        "adaptations": [asdict(note) for note in pick.adaptations],
        "judged": pick.judgement and pick.judgement.as_json(),
        "interface": [finding.as_json() for finding in pick.abi.types] if pick.abi else [],
        "abi": pick.abi and pick.abi.as_json(),
    }
