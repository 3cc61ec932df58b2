"""Put a release into the kernel's form, with no kernel at hand."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from freeze_tool.glue.adapt import Existing, Wired, wire
from freeze_tool.judge import standins
from freeze_tool.passes.leftovers import leftovers, stale_rules
from freeze_tool.passes.run import Transformed, transform
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support import files
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.support.text import Tree, count
from freeze_tool.upstream.snapshot import Snapshot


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


def generate(release: Snapshot, recipe: Recipe) -> Generated:
    transformed = transform(release.files, recipe)
    wired = wire(transformed.files, release.files, recipe, Existing())
    findings = [
        *leftovers(transformed, wired.files, recipe),
        *standins.unchecked_includes(transformed, wired.files, recipe.kernel_headers),
        *standins.clashes(transformed, wired, recipe),
        *map(transformed.in_upstream, wired.findings),
        *stale_rules(transformed, recipe),
    ]
    return Generated(transformed, wired, tuple(findings))


# Writing a generated tree, without touching anything that freeze did not write.


def _is_generated(name: str, recipe: Recipe) -> bool:
    written = [rule.path for rule in recipe.owned] + [rule.path for rule in recipe.stamp]
    return name in written or recipe.upstream_path(name) is not None


def _foreign(path: Path, recipe: Recipe) -> str | None:
    """A file below `path` that no run of `generate` writes."""
    names = (
        (Path(parent) / name).relative_to(path).as_posix()
        for parent, folders, found in os.walk(path)
        for name in (*found, *(f for f in folders if os.path.islink(Path(parent) / f)))
    )
    return next((name for name in names if not _is_generated(name, recipe)), None)


def check_outdir(path: Path, recipe: Recipe) -> None:
    if path.exists() and not path.is_dir():
        raise FreezeError(f"{path} is not a folder", "Give -o a new or empty folder.")
    if other := _foreign(path, recipe):
        raise FreezeError(
            f"{path} holds {other}, which freeze did not generate",
            "Give -o a new or empty folder. To update a kernel tree, use `freeze import`.",
        )


def write_outdir(path: Path, tree: Tree, recipe: Recipe) -> None:
    check_outdir(path, recipe)
    if path.resolve() != Path.cwd():
        files.replace_folder(path, tree)
        return
    # Replacing the current folder would leave the user's shell in a deleted one.
    for top in sorted({name.partition("/")[0] for name in tree}):
        below = {n.partition("/")[2]: t for n, t in tree.items() if n.startswith(f"{top}/")}
        files.replace_folder(path / top, below)
