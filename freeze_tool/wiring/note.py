from dataclasses import dataclass


@dataclass(frozen=True)
class Adaptation:
    """One change to a file that the kernel owns, for the summary and the review."""

    path: str
    rule: str
    what: str
