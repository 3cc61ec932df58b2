"""Run a semantic patch on C that is held in memory."""

from collections.abc import Mapping, Sequence

from freeze_tool.support import files, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.text import decode


def transform(
    rules: str, sources: Mapping[str, str], arguments: Sequence[str], seconds: int
) -> tuple[tools.Result, list[str]]:
    """Run spatch on the files that `arguments` name. Give its result and each new source.

    spatch exits with 0 when it skips a function that it cannot parse. So put a call that the
    rules are sure to change into each source, and look for it in the result.
    """
    with files.scratch() as folder:
        files.write_tree(folder, {**sources, "rules.cocci": rules})
        argv = ["spatch", "--sp-file", "rules.cocci", *arguments, "--in-place", "--no-includes"]
        argv += ["--no-show-diff", "--very-quiet", "--temp-files", "."]
        # HOME, because spatch takes more options from a .cocciconfig there.
        result = tools.run(argv, cwd=folder, env={"HOME": str(folder)}, timeout=seconds)
        return result, [decode((folder / name).read_bytes()) for name in sources]


def failure(script: str, reason: str) -> FreezeError:
    return FreezeError(
        f"spatch failed on {script}: {' '.join(reason.split())[-300:]}",
        "Check that `spatch --version` is 1.1.1 or later, and that TMPDIR has room.",
    )
