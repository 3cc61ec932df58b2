"""Telling which kind of source `--upstream` names."""

import os
import re
from pathlib import Path

from freeze_tool.recipe.schema import Library
from freeze_tool.support import gitenv, tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.progress import Progress, silent
from freeze_tool.upstream.plain import PlainSource
from freeze_tool.upstream.repository import GitSource
from freeze_tool.upstream.snapshot import Source

_URL = re.compile(r"(?:https?|ssh|git|file)://[^-].*|\w[\w.-]*@\w[\w.-]*:[^:].*")


def open_source(
    spec: str | None, library: Library, progress: Progress = silent, warn: Progress = silent
) -> Source:
    """A URL, a checkout, a tarball or a folder. By default, upstream's public repository."""
    spec = library.url if spec is None else spec
    path = Path(spec)
    if spec and os.path.exists(spec):
        if not (path / ".git").exists() and not gitenv.is_bare(path):
            return PlainSource(path, library)
        return GitSource(path, library)
    if not _URL.fullmatch(spec):
        raise FreezeError(
            f"{spec or 'an empty path'} does not exist",
            "Give a git URL, a git checkout, a release tarball or a folder.",
        )
    tools.require("git")
    # GitPython is imported only when needed: that takes as long as reading a release.
    from freeze_tool.upstream.remote import RemoteSource

    return RemoteSource(spec, library, progress, warn)
