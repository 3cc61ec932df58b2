"""Find the Linux commit that brought a change, which a backport has to name.

Mainline mostly gets a fix inside the import of a release, whose message does not mention it. So
the files decide. The search walks back from HEAD for as long as a parent has the change too:

    HEAD     Fix a typo          has it
             Import v1.5.5       has it      <- this one brought it
             Fix a warning       lacks it
"""

from collections.abc import Callable, Collection

from freeze_tool.git.commit import Commit
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.patch.mail import InMainline
from freeze_tool.recipe.schema import Recipe
from freeze_tool.support.errors import Finding, FreezeError, Refusal
from freeze_tool.support.text import Tree, tidy
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Snapshot, Source, Version, is_release
from freeze_tool.vendored import stamps
from freeze_tool.vendored.base import header_path


def version_of(copy: Tree, recipe: Recipe) -> Version | None:
    return Version.of_header(copy.get(header_path(recipe), ""), recipe.lib)


def _version_at(source: GitSource, commit: str) -> Version | None:
    header = source.files_at(commit).get(source.library.version_header, "")
    return Version.of_header(header, source.library)


def _last_bump(source: GitSource, version: Version) -> str | None:
    """Find the commit that set this version, or else the nearest below. The release follows it."""
    macros = "|".join(source.library.version_macros)
    setting = f"-Gdefine[[:space:]]+({macros})[[:space:]]"
    bumps = source.log("HEAD", setting, paths=[source.library.version_header])
    # The log starts with the newest, so the oldest commit of each version is the one that stays.
    by_version = {_version_at(source, commit.hash): commit.hash for commit in bumps}
    earlier = [each for each in by_version if each and each <= version]
    return by_version[max(earlier)] if earlier else None


def is_from_after(copy: Tree, commit: str, source: GitSource, recipe: Recipe) -> bool:
    """Tell whether a copy says that it is of a state of upstream that has `commit`."""
    version, stamp = version_of(copy, recipe), stamps.recorded(copy.get, recipe)
    name = stamp.commit or (str(version) if version else stamp.version)
    if not name:
        return False
    if named := source.resolve(name):
        return commit in source.merge_bases(commit, named[0])
    # The clone has no tags, or is older than mainline's copy.
    if version:
        bump = _last_bump(source, version)
        if bump and commit in source.merge_bases(commit, bump):
            return True
        if (_version_at(source, commit) or version) > version:
            return False
    raise FreezeError(
        f"mainline has or had {recipe.name} {name}, which {source.label} lacks", source.fetch_hint()
    )


class Mainline:
    """A clone of Linus's tree. Only what is committed counts."""

    def __init__(self, tree: KernelTree, *, required: bool) -> None:
        """If the commit is `required`, a change that mainline lacks is refused."""
        if not tree.has_history:
            raise FreezeError(
                f"{tree.root} has no git history, so it has no commit to name",
                "Give --mainline a clone of Linus's tree.",
            )
        self._repo, self._required = tree.repository, required

    def _copy_at(self, commit: str, recipe: Recipe) -> Tree:
        entries = self._repo.entries(commit, recipe.locations)
        return {entry.path: tidy(self._repo.read(entry)) for entry in entries if entry.is_file}

    def _oldest_with(self, has: Callable[[str], bool], paths: Collection[str]) -> Commit:
        start = "HEAD"
        while True:
            (commit,) = self._repo.log("-1", start, paths=paths)
            if not commit.parents:
                raise FreezeError(
                    f"the history of {self._repo.path} starts with the change in it, at {commit}",
                    "Give --mainline a clone that goes further back: `git fetch --unshallow`.",
                )
            parent = next(filter(has, commit.parents), None)
            if parent is None:
                return commit
            start = parent

    def find(self, what: str, recipe: Recipe, has: Callable[[Tree], bool]) -> InMainline | None:
        """Find the commit since which `has` holds for the library's files."""

        def has_at(commit: str) -> bool:
            return has(self._copy_at(commit, recipe))

        if has_at("HEAD"):
            commit = self._oldest_with(has_at, recipe.locations)
            ((_, diff),) = self._repo.log_with_diffs("-1", commit.hash, paths=(), context=0)
            return InMainline(commit, diff)
        if not self._required:
            return None
        problem = f"mainline, at {self._repo.commit('HEAD')}, lacks {what}"
        raise Refusal(
            "stable takes only what mainline has, so this goes to mainline first",
            [Finding("not-in-mainline", problem)],
            f"If {self._repo.path} is behind, update it. If not, run this command with that tree "
            "as --kernel and with --style mainline, and come back when Linus has merged the patch.",
        )

    def of_release(self, release: Snapshot, source: Source, recipe: Recipe) -> InMainline | None:
        """Find the commit that brought this release, or else the first later one."""

        def has(copy: Tree) -> bool:
            version = version_of(copy, recipe)
            if version is None:
                return False
            if version and version != release.version:
                return version > release.version
            if version and is_release(release.name):
                return True
            # Only history orders two states that have the same version, or none.
            if not (isinstance(source, GitSource) and release.commit and (version or recipe.stamp)):
                raise FreezeError(
                    f"nothing tells whether mainline's {recipe.name} has {release.name}",
                    "That takes upstream's git history, and a version or a stamp in the copy. "
                    "Or use --style mainline, and name mainline's commit in --message.",
                )
            return is_from_after(copy, release.commit, source, recipe)

        return self.find(release.name, recipe, has)
