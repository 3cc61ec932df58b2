"""Compile everything that a patch keeps or changes, and say what could not be compiled.

Host programs that are made of the library are built. The library and the pre-boot unit are compiled
for 64 and for 32 bits, and the callers once. Kept changes and calls that those builds leave out get
configurations of their own. What is left after that has its names checked, and is reported as not
compiled.
"""

from dataclasses import asdict, dataclass

from freeze_tool.judge.patched import Patched
from freeze_tool.judge.trial import Coverage, Trial, first_toolchain, record_of
from freeze_tool.kbuild import toolchain
from freeze_tool.kbuild.build import WHOLE_TREE, is_whole
from freeze_tool.support import files
from freeze_tool.support.errors import Finding, FreezeError
from freeze_tool.support.progress import Progress
from freeze_tool.support.text import count

_LISTED = 12


@dataclass(frozen=True)
class Judgement:
    """How a result was judged."""

    real_headers: bool
    arch: str = ""
    toolchain: str = ""
    units: tuple[str, ...] = ()
    reason: str = ""
    """Why only the stand-ins were used."""
    hint: str = ""
    configurations: tuple[str, ...] = ()
    compiled: tuple[Coverage, ...] = ()
    not_compiled: tuple[Coverage, ...] = ()

    def __str__(self) -> str:
        if self.real_headers:
            units, built = count(len(self.units), "unit"), "; ".join(self.configurations)
            return f"the tree's own headers and flags: {units}, {self.toolchain}, {built}"
        return f"stand-in headers only, which do not show that it compiles: {self.reason}"

    def lines(self) -> list[str]:
        """For a summary on the terminal."""
        more = [self.hint] if self.hint else []
        more += [f"not compiled, names checked: {each}" for each in self.not_compiled[:_LISTED]]
        if left_off := self.not_compiled[_LISTED:]:
            more.append(f"and {len(left_off)} more places, which --json lists")
        return [f"Judged by: {self}", *(f"           {line}" for line in more)]

    def as_json(self) -> dict[str, object]:
        return {"headers": "tree" if self.real_headers else "stand-ins", **asdict(self)}


def judge(patched: Patched, progress: Progress) -> tuple[Judgement, list[Finding]]:
    """Findings are in the kernel's paths and lines. Raise `CannotJudge` if kbuild does not answer.

    A partial tree, or a machine with no toolchain, cannot be the judge. The judgement then says so.
    """
    if not is_whole(patched.after):
        return Judgement(False, reason="the tree is not whole", hint=WHOLE_TREE), []
    try:
        first = first_toolchain(patched.after)
    except FreezeError as error:
        if toolchain.is_chosen_by_user():
            raise
        return Judgement(False, reason=error.message, hint=error.hint), []
    with files.scratch() as scratch:
        trial = Trial(patched, scratch, progress)
        trial.run(first)
    units = dict.fromkeys(
        path
        for each in trial.builds.values()
        for path, unit in each.after.units.items()
        # A caller that did not compile before the patch either has not been judged.
        if not (unit.failed and path in each.after.callers)
    )
    judgement = Judgement(
        True,
        first.arch.name,
        first.label,
        (*trial.host_units, *units),
        configurations=(*(["host"] if trial.host_units else []), *trial.builds),
        compiled=tuple(trial.compiled),
        not_compiled=tuple(map(record_of, trial.waiting)),
    )
    return judgement, trial.findings
