"""Make the import again, as the patch says that it was made.

The trailers are only the author's word. Each is looked up in the reviewer's own upstream and tree:

    the target is v1.2, with these files    so it is here          regenerate v1.2
    the target is v1.2, with these files    v1.2 has other files   a finding
    made with --discard-local               anyone may choose so   obeyed, and shown as a choice
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from freeze_tool.audit.excerpt import excerpts
from freeze_tool.cleanup.outcome import Cleanup
from freeze_tool.glue import objects
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.provenance import MARK, Provenance, Ref, read_provenance, repeated
from freeze_tool.recipe.schema import Recipe
from freeze_tool.review.borrowed import confirmed
from freeze_tool.review.carried import changed_rules, said_of_rules
from freeze_tool.review.message import MessageCheck, quoted
from freeze_tool.review.model import Point
from freeze_tool.review.submission import Part, Submission
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.update.options import Options
from freeze_tool.update.plan import plan_update
from freeze_tool.update.result import Update
from freeze_tool.upstream.snapshot import Snapshot, Source, Version, is_release
from freeze_tool.vendored.library import Vendored
from freeze_tool.vendored.resolutions import Conflicts

_NAME = re.compile(r"\w[\w./+-]{0,99}", re.ASCII)


@dataclass(frozen=True)
class Request:
    """What the reviewer says, which comes before anything that the patch says."""

    source: Source
    recipe: Recipe
    tag: str | None = None
    base: str | None = None
    base_source: Source | None = None
    progress: Progress = silent
    other_kernel: KernelTree | None = None

    @property
    def sources(self) -> list[Source]:
        return [*filter(None, [self.base_source]), self.source]

    def in_tree(self, tree: KernelTree) -> Vendored:
        return Vendored(tree, self.recipe, self.sources, self.base)

    def find_base(self, ref: Ref) -> Snapshot | None:
        return next(filter(None, (_find(ref, each, self.recipe) for each in self.sources)), None)


def ref_name(snapshot: Snapshot) -> str:
    return snapshot.tag or snapshot.commit or snapshot.name


def _find(ref: Ref, source: Source, recipe: Recipe) -> Snapshot | None:
    """Look a release up by name first, so that a forged hash cannot pass other code for it."""
    names = [name for name in (ref.name, ref.commit) if _NAME.fullmatch(name)]
    for name in names:
        if found := source.find(name):
            return found
    # The author's upstream may have named the release otherwise, as a tarball does.
    version = Version.of_name(ref.name)
    same = source.find(str(version)) if version else None
    return same if same and same.digest(recipe) == ref.digest else None


def _resting_on_the_base(update: Update, plan: Callable[[Options], Update]) -> list[Point]:
    """Quote what rests on a base that the author chose, where the tree points to another.

    The base decides which lines are the kernel's own, so a chosen one can lose a fix:

        the release that the tree came from    #if __GNUC__ >= 5
        the tree, and the chosen base          #if __GNUC__ >= 11
        the target                             #if __GNUC__ >= 5

    On the chosen base the kernel changed nothing, and upstream undid the line. Regeneration would
    agree with that patch, so the import is made on both bases, and each difference is quoted.
    `plan` makes the same import with other options.
    """
    assert update.base
    tree, recipe, chosen = update.tree, update.recipe, update.base.snapshot
    try:
        detected = update.vendored.on_base(None).base.snapshot
        if detected.digest(recipe) == chosen.digest(recipe):
            return []
        prefer = update.options.prefer or "kernel"
        other = plan(replace(update.options, base=None, prefer=prefer, cleanups=False))
    except FreezeError as error:
        return [Point(f"The base, {chosen.name}, cannot be confirmed: {error.message}.")]
    legend = f"- is on the base {detected.name}, + on {chosen.name}"
    points = []
    for path in sorted(other.library.keys() | update.library.keys()):
        old, new = (tree.overlaid(each.library).read(path) or "" for each in (other, update))
        points += [Point(legend, path, line, lines) for line, lines in excerpts(old, new)]
    effect = "These lines rest on that:" if points else "Both give the same code."
    heading = f"The base is {chosen.name}, but the tree points to {detected.name}. {effect}"
    return [Point(heading), *points]


@dataclass
class Regeneration:
    submission: Submission
    request: Request
    caveats: list[str] = field(default_factory=list)
    untrue: list[Point] = field(default_factory=list)
    """What the patch says and is false. These are findings."""
    chosen: list[Point] = field(default_factory=list)
    """What an honest author may choose too, and that lines rest on."""

    def __post_init__(self) -> None:
        parts = self.submission.parts
        self.main: Part = next((part for part in parts if MARK in part.message), parts[0])
        self.provenance = self._provenance()

    def _provenance(self) -> Provenance | None:
        every = "\n".join(part.message for part in self.submission.parts)
        for name, times in repeated(every).items():
            self.untrue.append(Point(f"{name} is given {times} times."))
        try:
            found = read_provenance(self.main.message)
        except FreezeError as error:
            if self.request.tag is None:
                raise
            self.untrue.append(Point(f"The provenance is ignored: {error.message}."))
            return None
        said = said_of_rules(self.submission, self.main)
        shown, carried = changed_rules(said, self.request.recipe)
        self.chosen += shown
        if found and found.rules != self.request.recipe.digest and not carried:
            self.caveats.append(
                f"This patch says that it was made with other rules ({found.rules[:16]}, not "
                f"{self.request.recipe.digest}). Differences below may come from that; if you "
                "trust those rules, pass them with --rules."
            )
        return found

    def _check(self, what: str, ref: Ref, found: Snapshot) -> None:
        assert self.provenance
        recipe = self.request.recipe
        same_files = found.digest(recipe) == ref.digest
        same_commit = ref.commit == found.commit != ""
        if not same_files and not (same_commit and self.provenance.rules != recipe.digest):
            problem = f"The {what} that it records, {ref.name}, has other files than {found.name}."
            self.untrue.append(Point(problem))
        elif ref.name != found.name and (
            is_release(ref.name) or Version.of_name(ref.name) != found.version
        ):
            self.untrue.append(Point(f"It calls its {what} {ref.name}, but that is {found.name}."))
        elif ref.commit and found.commit and not same_commit:
            self.chosen.append(
                Point(
                    f"It records commit {ref.commit[:12]} for {ref.name}. Here that is "
                    f"{found.commit[:12]}, with the same imported files."
                )
            )

    def _target(self) -> Snapshot:
        request, recorded = self.request, self.provenance.target if self.provenance else None
        if request.tag is not None:
            found: Snapshot | None = request.source.snapshot(request.tag)
        elif recorded:
            found = _find(recorded, request.source, request.recipe)
        else:
            raise FreezeError(
                "the patch has no Freeze-* trailers, so it does not say what it imports",
                "Name the release with --tag.",
            )
        if found is None:
            name = recorded.name[:100] if recorded else ""
            raise FreezeError(
                f"the patch imports {name}, which {request.source.label} does not have",
                "Fetch upstream's tags, give another --upstream, or name a release with --tag.",
            )
        if recorded:
            self._check("target", recorded, found)
        self._check_subject(found, recorded)
        if found.tag and not is_release(found.tag):
            self.chosen.append(Point(f"The target, {found.tag}, is a tag but not a release."))
        return found

    def _check_subject(self, target: Snapshot, recorded: Ref | None) -> None:
        library = re.escape(self.request.recipe.name)
        said = re.search(rf"(?i)import upstream (?:{library} )?(v?\d[\w.+-]*\w)", self.main.subject)
        if not said or said[1].lstrip("v") == target.name.lstrip("v"):
            return
        # A recorded name that is wrong is a finding already.
        if not (recorded and said[1] == recorded.name):
            problem = f"Its subject says {said[1]}, but the target is {target.name}."
            self.untrue.append(Point(problem))

    def _options(self) -> Options:
        if self.provenance:
            try:
                return Options.recorded(self.provenance)
            except FreezeError:
                listed = " ".join(self.provenance.options)[:200]
                self.untrue.append(Point(f"It records choices that this freeze lacks. {listed}"))
                return Options()
        # Another tool's patch can have cleanups only if it touches a caller.
        paths = self.submission.changes.keys() - {objects.PATH}
        return Options(cleanups=not all(map(self.request.recipe.owns, paths)))

    def _recorded_base(self) -> str | None:
        tree, request = self.submission.tree, self.request
        if self.provenance is None:
            return None
        ref = self.provenance.base
        if (ref is None) == request.in_tree(tree).has_base:
            said = ref.name if ref else "no base"
            self.untrue.append(Point(f"It records {said}, which this tree cannot have come from."))
            return None
        if ref is None or request.base is not None:
            return None
        found = request.find_base(ref)
        if found is None:
            self.caveats.append(
                f"This patch says that its base was {ref.name[:100]}, which is not at hand, so the "
                "base was detected. Differences below may come from that; see --base-upstream."
            )
            return None
        self._check("base", ref, found)
        try:
            _ = request.in_tree(tree).on_base(ref_name(found)).base
        except FreezeError:
            self.untrue.append(
                Point(f"It records the base {ref.name}, which is newer than the tree.")
            )
            return None
        return ref_name(found)

    def _plan(self, release: Snapshot, options: Options) -> Update:
        r = self.request
        # A patch's own rules can write a Makefile, and a review runs nothing of a patch's.
        options = replace(options, compiles=False)
        vendored = r.in_tree(self.submission.tree)
        # What the accounting finds is a section of the review, and must not end it.
        return plan_update(vendored, release, options, r.progress, confirm=False)

    def check_message(self, update: Update, *, stat: bool) -> list[Point]:
        """Add the message's false statements to `untrue`, and give what is only shown."""
        if self.provenance is None:
            return []
        if self.provenance.format == 1:
            text = "Provenance of format 1 does not record enough, so this message is not checked:"
            return [quoted(text, [self.main.message.strip()])]
        signature = self.request.source.signature(update.release)
        check = MessageCheck(self.submission, self.main, update, self.provenance, signature)
        check.run(stat=stat)
        self.untrue += check.untrue
        if check.untrue and bool(self.provenance.target.commit) != bool(update.release.commit):
            self.caveats.append(
                "Only one of the sender's upstream and yours is a git repository, whose history "
                "helps the merge. Differences below may come from that."
            )
        return check.shown

    def _without_absent_cleanups(self, update: Update) -> Update:
        """Leave out cleanups that are absent from another tool's patch, or from a series."""
        touched = {p for part in self.submission.parts for p in part.changes}
        cleanup = update.cleanup
        if record := self.provenance:
            absent = cleanup.changes.keys() - touched
            if not (record.series and absent):
                return update
            text = "The series' patch with the cleanups is not among these."
            self.chosen.append(Point(text, lines=[f" {path}" for path in sorted(absent)]))
        made = {path: text for path, text in cleanup.changes.items() if path in touched}
        return replace(
            update, cleanup=Cleanup(made, [r for r in cleanup.rewrites if r.path in made])
        )

    def run(self) -> Update:
        release, options, recorded = self._target(), self._options(), self._recorded_base()
        options = replace(options, base=self.request.base or recorded)
        try:
            update = self._plan(release, options)
        except Conflicts as stop:
            for conflict in stop.conflicts:
                text = f"conflict {conflict.key} has no resolution; upstream's side is assumed"
                self.untrue.append(Point(text, conflict.path, conflict.line, side="old"))
            update = self._plan(release, replace(options, prefer="upstream"))
        for key in sorted(options.resolutions.keys() - {used.key for used in update.resolutions}):
            lines = [f"+{line}" for line in options.resolutions[key].text.splitlines()]
            text = f"It records a resolution, {key[:40]}, for a conflict that does not arise."
            self.untrue.append(Point(text, lines=lines))
        if recorded and update.base:
            plan = partial(self._plan, release)
            self.chosen += _resting_on_the_base(update, plan)
        untrue, unchecked = confirmed(update, self.request.other_kernel)
        self.untrue += untrue
        self.chosen += unchecked
        shown = options if self.provenance else Options()
        return self._without_absent_cleanups(replace(update, options=shown))
