"""Shorthand for tests of `freeze import` and `freeze generate`."""

import re
import shutil

from tests.support import inputs
from tests.support.run import commit_all, freeze, git, snapshot


def run_import(kernel, *words, tag="v1.5.7", upstream=None, expect=0, cleanups=False, **how):
    """Imports into `kernel`; the patch is `zstd.patch` beside it."""
    output = [] if "-o" in words else ["-o", kernel.parent / "zstd.patch"]
    chosen = ["--upstream", upstream or inputs.upstream(), *(["--tag", tag] if tag else [])]
    chosen += [] if cleanups else ["--no-cleanups"]
    return freeze("import", *chosen, "--kernel", kernel, *output, *words, expect=expect, **how)


def without_base_commit(patch):
    """Two copies of one tree are committed at different times, and so have different hashes."""
    return re.sub(rb"\nbase-commit: \w+\n", b"", patch.read_bytes())


def diff_of(patch):
    text = without_base_commit(patch)
    return text[text.index(b"\ndiff --git") :]


def library(kernel):
    """The files of the tree's zstd."""
    ours = ("lib/zstd/", "include/linux/zstd")
    return {path: data for path, data in snapshot(kernel).items() if path.startswith(ours)}


def statuses(outcome):
    return {(c["where"], c["status"]) for c in outcome.json["kernel_changes"]}


def release_copy(version, destination):
    """A private copy of what an import reads of a release."""
    for folder in ("lib", "contrib/linux-kernel"):
        if (source := inputs.release(version) / folder).exists():
            shutil.copytree(source, destination / folder, dirs_exist_ok=True)
    return destination


def small_upstream(destination, *versions):
    """A private repository with one tagged commit for each release."""
    for version in versions:
        for folder in ("lib", "contrib"):
            shutil.rmtree(destination / folder, ignore_errors=True)
        commit_all(release_copy(version, destination), f"Release {version}")
        git(destination, "tag", f"v{version}")
    return destination
