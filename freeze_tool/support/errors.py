"""Two things can go wrong: a finding in the code (exit 1), or a failure to run at all (exit 2)."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """A finding says what is wrong with the code under examination, and where."""

    kind: str
    message: str
    path: str = ""
    line: int = 0
    hint: str = ""
    severity: Literal["error", "warning"] = "error"

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    def __str__(self) -> str:
        place = self.place
        text = f"{place}{': ' if place else ''}{self.severity}: {self.message}"
        return f"{text}\n  {self.hint}" if self.hint else text

    def as_json(self) -> dict[str, object]:
        return asdict(self)


class FreezeError(Exception):
    """The command could not run. `message` names the cause and `hint` the way out."""

    exit_code = 2

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __reduce__(self) -> tuple[object, ...]:
        return Exception.__new__, (type(self), self.message), self.__dict__


class SourceError(FreezeError):
    """An input cannot be read, and the place is known."""

    def __init__(self, problem: str, line: int, path: str = "", hint: str = "") -> None:
        super().__init__(f"{path}:{line}: {problem}" if path else f"line {line}: {problem}", hint)
        self.problem = problem
        self.line = line
        self.path = path

    def in_file(self, path: str) -> "SourceError":
        return SourceError(self.problem, self.line, path, self.hint)


class Refusal(FreezeError):
    """The command ran and stopped on findings."""

    exit_code = 1

    def __init__(self, message: str, findings: Iterable[Finding], hint: str = "") -> None:
        super().__init__(message, hint)
        self.findings = tuple(findings)
