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
from freeze_tool.upstream.snapshot import Snapshot, Version, is_release
from freeze_tool.vendored.base import header_path


def version_of(copy: Tree, recipe: Recipe) -> Version | None:
    return Version.of_header(copy.get(header_path(recipe), ""), recipe.lib)


def places_of(recipe: Recipe) -> list[str]:
    """List the files and folders where a kernel keeps the library."""
    return [recipe.lib.folder, *(r.to for r in recipe.select), *(r.path for r in recipe.owned)]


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
        entries = self._repo.entries(commit, places_of(recipe))
        sources = (entry for entry in entries if entry.path.endswith((".c", ".h")))
        return {entry.path: tidy(self._repo.read(entry)) for entry in sources if entry.is_file}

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

    def find(
        self, what: str, recipe: Recipe, has: Callable[[Tree], bool], paths: Collection[str]
    ) -> InMainline | None:
        """Find the commit to `paths` since which `has` holds for the library's files."""

        def has_at(commit: str) -> bool:
            return has(self._copy_at(commit, recipe))

        if has_at("HEAD"):
            commit = self._oldest_with(has_at, paths)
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

    def of_release(self, release: Snapshot, recipe: Recipe) -> InMainline | None:
        """Find the commit that brought this release, or else the first later one."""

        def has(copy: Tree) -> bool:
            version = version_of(copy, recipe)
            if version == release.version:
                # A state between two releases may still carry the earlier one's number.
                return is_release(release.name)
            return version is not None and version > release.version

        return self.find(release.name, recipe, has, [header_path(recipe)])
