"""Running freeze and git as a user would."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

from tests.support import inputs


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def text(self):
        return self.out + self.err


def freeze(*words, cwd=None, env=None, expect=None):
    """Run freeze as a process of its own. `expect` is the exit code that it must give."""
    done = subprocess.run(
        [sys.executable, "-m", "freeze_tool", *map(str, words)],
        cwd=cwd,
        env={**os.environ, "FREEZE_DEBUG": "1", **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    out, err = (data.decode("utf-8", "surrogateescape") for data in (done.stdout, done.stderr))
    assert "Traceback (most recent call last)" not in err, err
    assert expect in (None, done.returncode), f"exit {done.returncode}\n{out[-4000:]}{err[-4000:]}"
    return Outcome(done.returncode, out, err)


def git(repo, *words):
    done = subprocess.run(
        ["git", "-C", str(repo), *map(str, words)],
        env={**os.environ, **inputs.GIT_ENV},
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_all(repo, subject):
    if not (repo / ".git").exists():
        git(repo, "init", "-q", "-b", "main")
    git(repo, "add", "-Af")
    git(repo, "commit", "-qm", subject, "--allow-empty")
    return git(repo, "rev-parse", "HEAD")


def edit(path, old, new):
    """Replace the first `old` in a file, which must have one."""
    text = path.read_text(errors="surrogateescape")
    assert old in text, f"{old!r} is not in {path}"
    path.write_text(text.replace(old, new, 1), errors="surrogateescape")


def snapshot(root):
    """Every file's bytes, outside `.git`."""
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in root.rglob("*")
        if path.is_file() and ".git" not in path.relative_to(root).parts
    }


SLIM_KERNEL = (
    "Makefile .clang-format lib/Kconfig lib/Makefile lib/zstd lib/decompress_unzstd.c "
    "crypto/zstd.c crypto/Makefile fs/squashfs include/linux/zstd*.h include/linux/highmem*.h "
    "include/linux/unaligned.h include/asm-generic/unaligned.h include/linux/types.h "
    "include/linux/compiler*.h include/linux/xxhash.h include/linux/limits.h "
    "include/linux/stddef.h include/linux/math64.h include/linux/kernel.h include/linux/printk.h "
    "include/linux/module.h include/linux/export.h include/linux/string.h include/linux/swab.h "
    "include/linux/bug.h drivers/block/zram"
)


def slim_kernel(version, destination, *more, under_git=True):
    """A private copy of the parts of a real kernel that an import reads, and of `more`."""
    source = inputs.kernel(version)
    for pattern in (*SLIM_KERNEL.split(), *more):
        for path in source.glob(pattern):
            target = destination / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.copytree(path, target, dirs_exist_ok=True)
            else:
                shutil.copy(path, target)
    if under_git:
        commit_all(destination, f"Linux {version}")
    return destination
