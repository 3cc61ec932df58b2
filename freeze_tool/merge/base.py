"""Finding the release that a tree's copy came from. A wrong base merges cleanly and wrongly."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from freeze_tool.csource.statements import keys
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.merge.judge import differences, is_contained
from freeze_tool.merge.normalise import normalise
from freeze_tool.passes.run import transform
from freeze_tool.patch.provenance import MARK, Ref, read_provenance
from freeze_tool.recipe.schema import Ruleset
from freeze_tool.support import gitenv
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import Tree
from freeze_tool.upstream.snapshot import Snapshot, Source, Version


@dataclass(frozen=True)
class Base:
    snapshot: Snapshot
    how: str
    """One of provenance, version and given."""
    tree_version: Version

    @property
    def doubtful(self) -> bool:
        """The tree says that it is another version, so a kept change may be upstream's."""
        return self.snapshot.version != self.tree_version


def header_path(rules: Ruleset) -> str:
    chosen = rules.selection(rules.lib.version_header)
    return chosen[1] if chosen else ""


def tree_version(tree: KernelTree, rules: Ruleset) -> Version:
    version = Version.of_header(tree.read(header_path(rules)) or "", rules.lib)
    if version is None:
        raise FreezeError(
            f"cannot read a version from {header_path(rules)} in {tree.root}",
            "Restore that file; freeze needs it to find the release that the tree came from.",
        )
    return version


def recorded_import(tree: KernelTree, rules: Ruleset) -> Ref | None:
    """What the latest import that still stands says it took."""
    if not tree.under_git:
        return None

    def log(*words: str) -> str:
        return gitenv.in_repository(tree.root, "log", "--no-patch", *words, check=False).out

    # Nothing before the version last changed can matter, and the kernel's history is long.
    pattern = f"-Gdefine[[:space:]]+({'|'.join(rules.lib.version_macros)})"
    last = log("-1", "--format=%H", "--no-textconv", pattern, "--", header_path(rules)).strip()
    since = ["HEAD", "--not", f"{last}^@"] if last else ["HEAD"]
    entries = log("--format=%H%n%B%x00", *since, "--", rules.lib.folder, header_path(rules))
    reverted: set[str] = set()
    for entry in entries.split("\0"):
        commit, _, message = entry.strip().partition("\n")
        if commit not in reverted:
            reverted.update(re.findall(r"This reverts commit ([0-9a-f]{40,64})", message))
            if MARK in message and (found := read_provenance(message)):
                return found.target
    return None


def _recorded(ref: Ref, sources: Sequence[Source], rules: Ruleset) -> Snapshot | None:
    for source in sources:
        for name in (ref.name, ref.commit, str(Version.of_name(ref.name))):
            found = source.find(name) if name else None
            if found and (found.commit == ref.commit != "" or found.digest(rules) == ref.digest):
                return found
    return None


def closest(candidates: Sequence[Snapshot], copy: Tree, rules: Ruleset) -> Snapshot:
    """The candidate with the fewest differences, among those that are not newer than the tree.

    Each is compared with the first, the plain release: the tree must have all that it adds.
    """
    plain = transform(candidates[0].files, rules)
    ours = normalise(copy, copy.keys(), plain, rules).transformed.files

    def distance(files: Tree) -> int:
        hunks = (h for p in files for h in differences(files[p], ours.get(p, "")))
        return sum(h.end - h.start + h.new_end - h.new_start for h in hunks)

    def is_newer(files: Tree) -> bool:
        for path, text in files.items():
            old, mine = plain.files.get(path, ""), ours.get(path, "")
            touched = differences(old, mine)
            for hunk in differences(old, text):
                codes = [
                    k
                    for k in keys(text)[hunk.new_start : hunk.new_end]
                    + keys(old)[hunk.start : hunk.end]
                    if k[0] != "\0"
                ]
                untouched = not any(h.start <= hunk.end and hunk.start <= h.end for h in touched)
                if codes and untouched and not is_contained(old, text, hunk, mine):
                    return True
        return False

    scored = [(distance(plain.files), 0)]
    for index, candidate in enumerate(candidates[1:], 1):
        files = transform(candidate.files, rules).files
        if not is_newer(files):
            scored.append((distance(files), index))
    return candidates[min(scored)[1]]


def find_base(
    tree: KernelTree,
    copy: Tree,
    sources: Sequence[Source],
    rules: Ruleset,
    given: str | None = None,
) -> Base:
    """`sources` are searched in order."""
    version = tree_version(tree, rules)
    if given is not None:
        found = next(filter(None, (source.find(given) for source in sources)), None)
        found = found or sources[0].snapshot(given)
        if found.version > version:
            raise FreezeError(
                f"--base {found.name} is newer than the tree, whose header says {version}",
                "Upstream's fixes would look like the kernel's reverts. Give an older base.",
            )
        return Base(found, "given", version)
    ref = recorded_import(tree, rules)
    if ref and Version.of_name(ref.name) in (version, None):
        found = _recorded(ref, sources, rules)
        if found is None:
            raise FreezeError(
                f"the tree's history says that it came from {ref.name} "
                f"({ref.commit[:12] or 'not from git'}), which {sources[0].label} does not have",
                f"{sources[0].how_to_get(ref.name)} Or name another with --base.",
            )
        if found.version == version:
            return Base(found, "provenance", version)
    for source in sources:
        named = (source.find(tag) for tag in source.tags() if Version.of_name(tag) == version)
        if candidates := [found for found in named if found and found.version == version]:
            best = closest(candidates, copy, rules) if len(candidates) > 1 else candidates[0]
            return Base(best, "version", version)
    older = [tag for tag in sources[0].tags() if (Version.of_name(tag) or version) < version]
    fallback = (
        f" Failing that, --base {older[-1]} --discard-local replaces the copy." if older else ""
    )
    raise FreezeError(
        f"the tree's copy came from {version}, and {sources[0].label} has no tag {version}",
        sources[0].how_to_get(str(version)) + fallback,
    )


def refs_between(source: Source, base: Snapshot, target: Snapshot) -> list[Snapshot]:
    """The tags after the base that lead to the target. One later than the target never counts."""
    found = []
    for tag in source.tags():
        version = Version.of_name(tag)
        if version is None or not base.version <= version <= target.version or tag == base.tag:
            continue
        ref = source.find(tag)
        if ref is None or ref is target or ref.commit == target.commit != "":
            continue
        leads = source.is_ancestor(ref, target)
        after = version > base.version or source.is_ancestor(base, ref)
        if after and (
            leads or (version < target.version and tag.removeprefix("v") == str(version)[1:])
        ):
            found.append(ref)
    return found
