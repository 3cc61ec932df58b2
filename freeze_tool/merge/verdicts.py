"""Define what a merge returns: a verdict on each change, and where the two sides clash.

These are facts, with no sentences in them. Each command knows who is on the left and who is on
the right, and puts the facts into its own words when it prints them.
"""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from freeze_tool.support.linediff import Hunk


class Verdict(Enum):
    MERGES = auto()
    """The result has the change."""
    SAME = auto()
    """The right side makes the change too, or made it on its way from the base."""
    NO_PLACE = auto()
    """The right side no longer has the code that the change edits."""
    CONFLICT = auto()
    RESOLVED = auto()
    """It was a conflict, and the caller had an answer."""
    DISCARDED = auto()
    """The caller asked for the left side's changes to be left out."""


class Why(StrEnum):
    """The ground for a verdict. JSON shows the values, so they cannot change."""

    # The change merges, in each place of `went_to`.
    APPLIES = "applies"
    """The right side left these statements and their neighbours alone."""
    MERGED_BY_TOKENS = "merged-by-tokens"
    """The right side changed the same statement, or the next."""
    OWN_FILE = "own-file"
    FILE_REMOVED = "file-removed"

    # Both sides have it, and `ref` says where it was found.
    SAME_EDIT = "same-edit"
    SAME_TEST = "same-test"
    """It adds a test that the right side makes at the same place, in other words."""
    FILE_REMOVED_BY_BOTH = "file-removed-upstream"

    # It has no place.
    DEFINITION_GONE = "definition-gone"
    """The function, type or macro has no successor on the right."""
    STATEMENT_GONE = "statement-gone"
    """The definition lives on, without the edited statement and the names in `vanished`."""
    COMMENT_REWRITTEN = "comment-rewritten"
    GENERATED = "generated"
    """It is an export or a module tag, which the caller took out before the merge."""
    STRIPPED = "stripped"
    """It lies in a dead branch, which `rules` took out before the merge."""

    # It is or was a conflict, whose key is `conflict`.
    RESOLUTION = "resolution"
    PREFERRED = "preferred"
    UNSETTLED = "unsettled"

    DISCARDED = "discard-local"


VERDICT_OF = {
    Why.APPLIES: Verdict.MERGES,
    Why.MERGED_BY_TOKENS: Verdict.MERGES,
    Why.OWN_FILE: Verdict.MERGES,
    Why.FILE_REMOVED: Verdict.MERGES,
    Why.SAME_EDIT: Verdict.SAME,
    Why.SAME_TEST: Verdict.SAME,
    Why.FILE_REMOVED_BY_BOTH: Verdict.SAME,
    Why.DEFINITION_GONE: Verdict.NO_PLACE,
    Why.STATEMENT_GONE: Verdict.NO_PLACE,
    Why.COMMENT_REWRITTEN: Verdict.NO_PLACE,
    Why.GENERATED: Verdict.NO_PLACE,
    Why.STRIPPED: Verdict.NO_PLACE,
    Why.RESOLUTION: Verdict.RESOLVED,
    Why.PREFERRED: Verdict.RESOLVED,
    Why.UNSETTLED: Verdict.CONFLICT,
    Why.DISCARDED: Verdict.DISCARDED,
}

RIGHT = "the target"
"""The `ref` of a change that the right side itself has. JSON shows it so."""


class Relation(StrEnum):
    """How a definition on the right descends from one of the base."""

    SAME = "same"
    MOVED = "moved"
    """It has the same name, in another file."""
    RENAMED = "renamed"
    EXTRACTED = "extracted"
    """It is a new helper, which the old name calls."""
    SPLIT = "split"
    """It is one of several that have the code now."""


@dataclass(frozen=True)
class Destination:
    """A place in the result."""

    path: str
    name: str
    """The function, type or macro. It is empty for a place between definitions."""
    relation: Relation = Relation.SAME


class Cause(Enum):
    """Why a change is a conflict. `Problem.details` holds what each note names, in that order."""

    BOTH_CHANGED = auto()
    BOTH_CHANGED_ELSEWHERE = auto()
    """Both changed code that the right side now has under this name, in this path."""
    BOTH_ADD = auto()
    """The right side adds another definition of this name, in this path."""
    WHOLE_FILE = auto()
    """The left side adds or removes a file, and the right side has other text there."""
    COLLISION = auto()
    """Two changes of the left side go to the same statements."""

    # The code is not where it was.
    STATEMENT_MOVED = auto()
    MOVED_AWAY = auto()
    """The edited code seems to have gone to this place."""
    STILL_THERE = auto()
    """What the change removes lives on at this place."""
    STILL_USED = auto()
    """The edited definition is gone, but this name of it is still used."""

    # The successor at this place is not certain.
    SEVERAL_DEFINITIONS = auto()
    HAS_A_PART = auto()
    USED_INSTEAD = auto()
    REWRITTEN = auto()
    LOOKS_ALIKE = auto()
    TAKEN_OVER = auto()

    # The text merges, but the result may be wrong.
    RETURN_DIFFERS = auto()
    """The change returns, and that means something else in the function of this name."""
    ADDED_ELSEWHERE = auto()
    """The right side adds the same lines at another place in the function."""
    ADDED_IN_FILE = auto()
    """It adds them at another place in a file that is not C."""
    NEW_BRANCH = auto()
    """The right side split the code with this directive."""
    REPEATED = auto()
    """The right side has the code this many times."""

    # One side's edit changes what the other's relies on. `Problem.meetings` has the two edits.
    SIGNATURE_CHANGED = auto()
    """One side changes the parameters or members of this name, and the other adds a use."""
    EXIT_BETWEEN = auto()
    """One side adds an exit, by this keyword or macro, between two of the other's edits."""
    SET_CHANGED = auto()
    """One side changes how this variable is declared or set, and the other's edit uses it."""
    TEST_CHANGED = auto()
    """One side changes how this variable is tested, and the other's edit uses it."""


class Side(Enum):
    LEFT = auto()
    RIGHT = auto()


class Lines(NamedTuple):
    """Some statements of one version of a file. With no `text`, this is the gap above `first`."""

    path: str
    first: int
    last: int
    text: str


class Edit(NamedTuple):
    """What one side made of some of the base's statements."""

    old: Lines
    new: Lines


class Meeting(NamedTuple):
    """Two edits, one of each side, that depend on each other."""

    cause: Cause
    name: str
    """The variable, function, macro or structure that ties them, or the word that exits."""
    actor: Side
    """Whose edit changes what the other's relies on."""
    left: Edit
    right: Edit


class Problem(NamedTuple):
    cause: Cause = Cause.BOTH_CHANGED
    details: tuple[str, ...] = ()
    meetings: tuple[Meeting, ...] = ()

    @classmethod
    def of(cls, meetings: Iterable[Meeting]) -> "Problem | None":
        """Make a problem of any meetings that there are. The first speaks for them all."""
        found = tuple(dict.fromkeys(meetings))
        return cls(found[0].cause, (found[0].name,), found) if found else None


@dataclass(frozen=True)
class Clash:
    """A stretch of code that the merge cannot settle, as each of the three sides has it."""

    path: str
    line: int
    """The left side's change starts on this line of `path`. It is 0 for a whole file."""
    where: str
    base: str
    left: str
    right: str
    problem: Problem
    on_the_right: tuple[str, int] = ("", 0)
    """The path and line of `right`, if the right side has that file."""


class Answer(NamedTuple):
    """What the caller makes of a clash."""

    text: str
    """It takes the place of the right side's text."""
    why: Why = Why.UNSETTLED
    key: str = ""
    choice: str = ""
    """The key and the choice are the caller's own words, which the merge only hands back."""


class Took(Enum):
    """Whose text an answer put into the result."""

    LEFT = auto()
    RIGHT = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Change:
    """One edit that the left side made to the base, and what became of it."""

    path: str
    line: int
    """Where it starts on the left. It is 0 for a whole file."""
    where: str
    """The function, type or macro."""
    old: str
    new: str
    """The base's text, and the left side's."""
    why: Why
    _: KW_ONLY
    comment_only: bool = False
    last_line: int = 0
    """`new` stands on the lines from `line` to this. For a deletion it is `line - 1`."""
    base_line: int = 0
    """Where `old` starts in the base."""
    hunk: Hunk | None = None
    """`old` and `new` as statements of their files, if the change is a run of statements."""
    went_to: tuple[Destination, ...] = ()
    """Where the result has the change, or the answer to its conflict."""
    alongside: tuple[Edit, ...] = field(default=(), compare=False)
    """If it merges into a function: the right side's own edits to that function's code."""
    ref: str = ""
    """What else has the change: `RIGHT`, or the name of a version on the way to it."""
    vanished: tuple[str, ...] = ()
    """Names that the edited code used and that the right side has dropped."""
    rules: tuple[str, ...] = ()
    conflict: str = ""
    choice: str = ""
    """The `key` and the `choice` of the answer to its conflict."""
    took: Took | None = None

    @property
    def verdict(self) -> Verdict:
        return VERDICT_OF[self.why]

    @property
    def place(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place} ({self.where})" if self.where else place
