"""Review picks. Each is made again from its trailers, on top of those before it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from freeze_tool import __version__
from freeze_tool.audit.excerpt import excerpt
from freeze_tool.git.command import GitError
from freeze_tool.git.commit import Commit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.verdicts import Destination, Verdict, Why
from freeze_tool.patch.provenance import MARK as IMPORT_MARK
from freeze_tool.patch.reader import Patch
from freeze_tool.patch.words import signed_author
from freeze_tool.pick import report
from freeze_tool.pick.fixes import LaterAs, later_fixes
from freeze_tool.pick.named import find
from freeze_tool.pick.place import Part as Edit
from freeze_tool.pick.place import applied
from freeze_tool.pick.plan import LeftOut, Pick, Picker, PickOutcome
from freeze_tool.pick.portion import Portion
from freeze_tool.pick.report import PickRecord
from freeze_tool.pick.survey import Survey
from freeze_tool.review import compare, places
from freeze_tool.review import message as wording
from freeze_tool.review.api import api_changes
from freeze_tool.review.carried import changed_rules, said_of_rules
from freeze_tool.review.lines import PickedLines, line_in
from freeze_tool.review.model import Point, Section
from freeze_tool.review.regenerate import Request, ref_name
from freeze_tool.review.submission import Part, Submission
from freeze_tool.support.errors import FreezeError, Refusal
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.resolutions import CHOICES


def holds_picks(submission: Submission) -> bool:
    said = "\n".join(part.message for part in submission.parts)
    is_import = re.search(rf"(?m)^[ \t]*{IMPORT_MARK}:", said)
    return f"{report.MARK}:" in said and not is_import


def _in_todays_form(said: Sequence[str], generated: str) -> Sequence[str]:
    """Put `generated` in the place of the last paragraphs, if they have the same words.

    Another version of freeze may wrap the text elsewhere, and quote or bracket other parts of it.
    """

    def words(text: str) -> list[str]:
        return [word for word in re.sub(r"[][]", "", text).split() if word != ">"]

    for start in range(len(said)):
        if words("\n".join(said[start:])) == words(generated):
            return [*said[:start], *wording.paragraphs_of(generated)]
    return said


def _how_much(portion: Portion) -> Iterator[str]:
    commit = portion.commit
    if portion.only:
        yield f"Of {commit}, only the changes to {portion.described} are taken."
    if portion.without:
        yield f"Of {commit}, the changes to {', '.join(portion.without)} are left out."
    if portion.alone:
        yield f"{commit} was picked with --alone, though it rests on an earlier commit."


@dataclass
class PickReview:
    submission: Submission
    request: Request
    picks: list[Pick] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    untrue: list[Point] = field(default_factory=list)
    chosen: list[Point] = field(default_factory=list)
    words: list[Point] = field(default_factory=list)
    deviations: list[compare.Deviation] = field(default_factory=list)

    def __post_init__(self) -> None:
        r, tree = self.request, self.submission.tree
        self.picker = Picker(self._on_recorded_base(r.in_tree(tree)), r.progress)
        self.lines = PickedLines(tree, self.picker.recipe)
        self.final = tree.overlaid(self.submission.changes)

    def _on_recorded_base(self, vendored: Vendored) -> Vendored:
        """Take the base that the picks record. Later imports will too, so it is checked."""
        records = filter(None, (PickRecord.read(part.message) for part in self.submission.parts))
        chosen, recipe = vendored, self.request.recipe
        for ref in dict.fromkeys(record.base for record in records if record.base):
            found = self.request.find_base(ref)
            if found is None:
                text = f"A pick records the base {ref.name[:100]}, which upstream does not have."
                self.untrue.append(Point(text))
                continue
            if not vendored.has_base:
                self.untrue.append(
                    Point(f"A pick records the base {found.name}, but a port has none.")
                )
                continue
            try:
                if vendored.base.snapshot.digest(recipe) == found.digest(recipe):
                    continue
                text = (
                    f"The base is {found.name}, but the tree points to {vendored.base.described}."
                )
            except GitError:
                raise
            except FreezeError as error:
                text = f"The base, {found.name}, cannot be confirmed: {error.message}."
            self.chosen.append(Point(f"{text} Later imports will start from it."))
            chosen = vendored.on_base(vendored.base_ref or ref_name(found))
        return chosen

    def _pick_again(
        self, record: PickRecord, portion: Portion, part: Part, tree: KernelTree
    ) -> Pick:
        options = record.chosen()
        pick = self.picker.pick(portion, tree, options)
        if record.tool == __version__ or pick.changes == part.changes:
            return pick
        # Another version may have left the lines as upstream indents them.
        return self.picker.pick(portion, tree, replace(options, indents=False))

    def _check_rules(self, part: Part, record: PickRecord) -> None:
        shown, carried = changed_rules(said_of_rules(self.submission, part), self.request.recipe)
        self.chosen += [point for point in shown if point not in self.chosen]
        if record.rules != self.request.recipe.digest and not carried:
            self.caveats.append(
                f"A pick says that it was made with other rules ({record.rules[:16]}, not "
                f"{self.request.recipe.digest}). Differences below may come from that; see --rules."
            )

    def _regenerate(
        self, record: PickRecord, part: Part, tree: KernelTree, where: str
    ) -> Pick | None:
        self._check_rules(part, record)
        options = record.chosen()
        takes = {answer.take for answer in options.resolutions.values()}
        portion = record.portion(find(self.picker.source, record.commit))
        if (*options.flags(), *portion.flags()) != record.options or not takes.issubset(CHOICES):
            self.untrue.append(Point(f"{where.capitalize()} records choices that a pick lacks."))
        try:
            pick = self._pick_again(record, portion, part, tree)
        except Refusal as refusal:
            lines = [f" {line}" for each in refusal.findings for line in str(each).split("\n")]
            self.untrue.append(Point(f"Made again, {refusal.message}.", lines=lines))
            return None
        if options.prefer:
            self.chosen.append(Point(f"{pick.commit} was picked with --prefer {options.prefer}."))
        for key in sorted(options.resolutions.keys() - {r.key for r in pick.placed.resolutions}):
            text = f"It records a resolution, {key[:40]}, for a conflict that does not arise."
            self.untrue.append(Point(text))
        self.chosen += map(Point, _how_much(portion))
        omitted = [LeftOut(find(self.picker.source, name), when) for name, when in record.left_out]
        return replace(pick, left_out=omitted)

    def _later_fixes(self) -> Iterator[Point]:
        """Ask upstream's history, since a patch's own list of what it leaves out may be short."""
        if not self.picks:
            return
        survey = Survey(self.picker, [pick.commit.hash for pick in self.picks])
        copy, mended = self.picker.copy, {}
        for pick in self.picks:
            copy = applied(copy, pick.placed.files)
            for later, link in later_fixes(survey.index, pick.portion):
                if link != LaterAs.NEAR and later not in self.log:
                    mended[later] = pick.commit
        for later, commit in mended.items():
            if survey.merge(Portion(later), copy).outcome != PickOutcome.IN_TREE:
                yield Point(f"{commit} was mended by {later}, which is not among the patches.")

    def _check_message(self, part: Part, pick: Pick, record: PickRecord, where: str) -> None:
        # Either the patch is from upstream's author, or its text credits them.
        authors = filter(None, [pick.commit.author, signed_author(pick.commit)])
        kept = next((each for each in authors if each.email.lower() == part.email.lower()), None)
        step = report.step(pick, self.request.recipe, record, kept)
        said, ending = wording.body_and_trailers(part.message)
        body = said if record.tool == __version__ else _in_todays_form(said, step.body)
        own, changed = wording.compared(where, body, step.body)
        self.words += own
        self.untrue += changed
        if not part.subject.endswith(step.subject):
            self.words.append(wording.quoted(f"The sender's subject for {where}:", [part.subject]))
        if changed and not kept and report.CREDIT not in part.message:
            text = f"The author of {where} is not upstream's, {pick.commit.author}."
            self.untrue.append(Point(text, lines=[f"+From: <{part.email}>"]))
        wanted = [f"{key}: {value}" for key, value in step.trailers]
        given = [line.strip() for text in ending for line in text.split("\n")]
        others = [line for line in given if line not in wanted]
        forged = [f"+{line}" for line in others if line.startswith("Freeze-")]
        if lines := [*(f"-{line}" for line in wanted if line not in given), *forged]:
            self.untrue.append(Point(f"The trailers of {where} are changed.", lines=lines))
        elif others:
            self.words.append(
                wording.quoted(f"The other trailers in {where}:", ["\n".join(others)])
            )

    def _check_notes(self, patch: Patch, where: str, *, stat: bool) -> None:
        own, diffstat = wording.below_the_line(patch)
        if own:
            self.words.append(wording.quoted(f"The sender's words below the --- of {where}:", own))
        if stat:
            self.untrue += wording.false_diffstat(diffstat, patch, where)

    def run(self) -> None:
        tree, parts = self.submission.tree, self.submission.parts
        for index, part in enumerate(parts):
            where = f"patch {index + 1} of {len(parts)}" if len(parts) > 1 else "the patch"
            record, pick = PickRecord.read(part.message), None
            if record is None:
                self.untrue.append(Point(f"{where.capitalize()} does not say what it picks."))
            elif pick := self._regenerate(record, part, tree, where):
                self.picks.append(pick)
                self._check_message(part, pick, record, where)
            mails = self.submission.mails[index : index + 1]
            alone = Submission(tree, [part], mails=mails)
            found = compare.against(alone, pick.changes if pick else {})
            for patch in mails:
                self._check_notes(patch, where, stat=not found)
            self.lines.enter(part.changes, pick)
            tree = tree.overlaid(part.changes)
            for each in found:
                line = line_in(self.final, tree, each.point.path, each.point.line)
                self.deviations.append(replace(each, point=replace(each.point, line=line)))

    def _at(self, edit: Edit, text: str, lines: Sequence[str]) -> Point:
        """Make a point at the line that it quotes, if the tree has a place for the edit."""
        for to in (*edit.went_to, Destination(edit.path, edit.where)):
            (file,) = self.lines.files({to.path: self.final.read(to.path)})
            if at := places.of_quotation(lines, file, to):
                return Point(text, at.path, at.line, lines, at.side)
        return Point(text, edit.path if self.final.exists(edit.path) else "", lines=lines)

    def _remarks(self, *, resolved: bool) -> Iterator[Point]:
        for pick in self.picks:
            for edit in pick.placed.parts:
                remark = report.remark(edit)
                if edit.why == Why.MERGED_BY_TOKENS and not edit.comment_only:
                    remark = remark or f"{edit.where}: the tree differs here from upstream's parent"
                if remark and resolved == (edit.verdict == Verdict.RESOLVED):
                    text = f"{remark}. The change in {pick.commit.hash[:12]}:"
                    yield self._at(edit, text, excerpt(edit.old, edit.new))
            for answer in pick.placed.resolutions if resolved else ():
                if answer.take == "text":
                    lines = [f"+{line}" for line in answer.text.splitlines()]
                    text = f"the text that the author gave for {answer.key}"
                    yield Point(text, *self.lines.first_written_by(answer), lines)

    def attention(self) -> list[Section]:
        owned = [rule.path for rule in self.picker.recipe.owned]
        api = api_changes(self.submission.tree, self.submission.changes, owned)
        adapted = "Edits that did not go in as upstream has them"
        return [
            Section("later-fixes", "Later fixes that are left out", list(self._later_fixes())),
            Section("choices", "The author's choices", self.chosen),
            Section("resolutions", "Resolutions", list(self._remarks(resolved=True))),
            Section("adapted", adapted, list(self._remarks(resolved=False))),
            Section("api", "Public API and exports", api),
            Section("words", "Said by the sender, and not judged", self.words),
        ]

    @property
    def log(self) -> list[Commit]:
        return [pick.commit for pick in reversed(self.picks)]
