"""A release in the kernel's form, with no kernel at hand."""

from collections.abc import Iterable
from dataclasses import dataclass

from freeze_tool.passes.leftovers import leftovers, stale_rules
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.pipeline import standins
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, Refusal
from freeze_tool.support.text import Tree, count
from freeze_tool.upstream.snapshot import Snapshot
from freeze_tool.wiring.adapt import Existing, Wired, wire


@dataclass(frozen=True)
class Generated:
    transformed: Transformed
    wired: Wired
    findings: tuple[Finding, ...]
    """In upstream's paths and lines. If any is an error, the files must not be used."""

    @property
    def files(self) -> Tree:
        return dict(sorted({**self.transformed.files, **self.wired.files}.items()))


def refuse_errors(findings: Iterable[Finding], release: Snapshot) -> None:
    findings = list(findings)
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise Refusal(
            f"{release.name} cannot go into a kernel as it is: {count(len(errors), 'finding')}",
            findings,
            "Nothing was written. If a rule must change, copy the rules and pass --rules.",
        )


def generate(release: Snapshot, rules: Recipe) -> Generated:
    transformed = transform(release.files, rules)
    wired = wire(transformed.files, release.files, rules, Existing())
    findings = [
        *leftovers(transformed, wired.files, rules),
        *standins.unchecked_includes(transformed, wired.files, rules.kernel_headers),
        *standins.clashes(transformed, wired, rules),
        *map(transformed.in_upstream, wired.findings),
        *stale_rules(transformed, rules),
    ]
    return Generated(transformed, wired, tuple(findings))
