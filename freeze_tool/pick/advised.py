"""Find the commits that fix an advisory, in the history at hand.

Many records that are made from CVEs end their range at a release, and not at the fix. That commit
often only raises the version number, so judging it would find nothing wrong with any tree.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from freeze_tool.git.commit import Commit
from freeze_tool.support.errors import FreezeError
from freeze_tool.upstream.advisories import Advisory
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Version

_MOST_IN_A_FIX = 20
"""A merge of more commits than this is a release, and not the pull request of one fix."""


@dataclass
class Fixing:
    commits: list[Commit] = field(default_factory=list)
    releases: list[Commit] = field(default_factory=list)
    """These are known to have the fix, and need not be it."""
    absent: list[str] = field(default_factory=list)
    """The hashes that the history lacks."""


def _brought_by(source: GitSource, commit: Commit) -> list[Commit]:
    if len(commit.parents) < 2:
        return [commit]
    span = f"{commit.parents[0]}..{commit.hash}"
    return source.log("--no-merges", "--topo-order", "--reverse", span)


def _raises_the_version(source: GitSource, commit: Commit) -> bool:
    library = source.library
    headers = (
        source.files_at(state).get(library.version_header, "")
        for state in (commit.parents[0], commit.hash)
    )
    return len({Version.of_header(text, library) for text in headers}) > 1


def fixing(source: GitSource, advisory: Advisory) -> Fixing:
    found, tagged = Fixing(), source.tags_by_commit() if advisory.fixed_at else {}
    for name in (*advisory.commits, *advisory.fixed_at):
        full = source.hash_of(name)
        if full is None or source.is_cut([full]):
            found.absent.append(name)
            continue
        commit = source.commit(full)
        brought = _brought_by(source, commit)
        if not commit.parents or len(brought) > _MOST_IN_A_FIX:
            found.releases.append(commit)
        elif name in advisory.commits:
            found.commits += brought
        elif _raises_the_version(source, commit) or (full in tagged and brought != [commit]):
            found.releases.append(commit)
        elif full not in tagged:
            found.commits += brought
        else:
            # The last commit before a tag may be the fix, or anything else.
            found.releases.append(commit)
            found.commits += [] if advisory.commits else [commit]
    found.commits = list(dict.fromkeys(found.commits))
    if advisory.commits and found.commits:
        found.releases = []  # the fix itself says more
    return found


def advisory_named(name: str, known: Sequence[Advisory]) -> Advisory | None:
    """Give None for a name that can only be a commit's."""
    if found := next((each for each in known if name.upper() in each.names), None):
        return found
    if re.match(r"(?i)(?:CVE|GHSA|OSV)-", name):
        listed = f"These are known: {', '.join(each.id for each in known[:12])}. " if known else ""
        raise FreezeError(
            f"{name} is not a known advisory of this library",
            f"{listed}If it is another library's, give --library. Otherwise give --advisories its "
            "OSV record, or name the commit that fixes it.",
        )
    return None


def commits_of(source: GitSource, advisory: Advisory) -> list[Commit]:
    """List all that must be picked for an advisory, or stop."""
    found = fixing(source, advisory)
    if found.absent:
        raise FreezeError(
            f"{source.label} lacks {found.absent[0][:12]}, which fixes {advisory.id}",
            source.fetch_hint(),
        )
    if not found.commits:
        release = f", only the release at {found.releases[0]}" if found.releases else ""
        raise FreezeError(
            f"{advisory.id} names no commit that fixes it{release}",
            "Name the commit yourself, or import a release that has the fix.",
        )
    return found.commits
