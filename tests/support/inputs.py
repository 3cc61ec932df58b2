"""Real releases and kernels, fetched from package registries into a cache.

    python -m tests.support.inputs upstream linux-mainline linux-6.12 zstd-1.5.7 lz4-upstream

prints the path of each. Everything returned is shared: never write to it.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

DEBIAN_RELEASES = {"1.5.4": "bookworm", "1.5.7": "trixie"}
CRATE_RELEASES = {
    "1.4.8": "1.4.19",
    "1.4.9": "1.5.0",
    "1.5.0": "1.6.1",
    "1.5.2": "2.0.1",
    "1.5.5": "2.0.8",
    "1.5.6": "2.0.10",
    "1.6.0": "2.2.1",
}
RELEASES = sorted({**DEBIAN_RELEASES, **CRATE_RELEASES})
LZ4_RELEASES = {"1.9.4": "bookworm", "1.10.0": "trixie"}
KERNELS = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "bookworm-security"}
# This suite drops a kernel when it gets the next, so "mainline" is the newest that it has.
BACKPORTS = "trixie-backports"

GIT_ENV = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "freeze tests",
    "GIT_AUTHOR_EMAIL": "tests@example.invalid",
    "GIT_COMMITTER_NAME": "freeze tests",
    "GIT_COMMITTER_EMAIL": "tests@example.invalid",
}

forbidden = ""
"""Who is running, if it may use no download. That holds for one that is cached, too."""


def root():
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("FREEZE_INPUTS_DIR") or Path(base) / "freeze-inputs")


def _run(*argv, cwd=None, env=None):
    done = subprocess.run(
        [str(word) for word in argv],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{argv[0]} failed ({done.returncode}):\n{done.stderr[-2000:]}")
    return done.stdout


@contextmanager
def _locked(name):
    root().mkdir(parents=True, exist_ok=True)
    with open(root() / f".{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name, make):
    """The folder `name`, made once by `make(scratch)`, which returns what to keep."""
    if forbidden:
        raise RuntimeError(f"{name} is a download, which {forbidden} must do without")
    final = root() / name
    if not final.exists():
        with _locked(name):
            if not final.exists():
                print(f"preparing {name}", file=sys.stderr)
                with tempfile.TemporaryDirectory(dir=root(), prefix=".new-") as scratch:
                    make(Path(scratch)).rename(final)
    return final


def python_package(name, version):
    """A folder for PYTHONPATH, with exactly this release of a package and what it needs."""

    def make(scratch):
        pip = (sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable)
        _run(*pip, "--target", scratch / "out", f"{name}=={version}")
        return scratch / "out"

    return cached(f"python-{name}-{version}", make)


def _suite(suite, kind, scratch):
    """apt's options for another suite of the system's own mirror, changing nothing there."""
    targets = _run(
        "apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"
    )
    wanted = "-security" if suite.endswith("-security") else ""
    mirrors = [
        uri
        for uri, release in (line.split() for line in targets.splitlines() if " " in line)
        if release in (f"bookworm{wanted}", f"trixie{wanted}")
    ]
    if not mirrors:
        raise RuntimeError(f"apt knows no Debian mirror that could serve {suite}")
    (scratch / "lists/partial").mkdir(parents=True)
    (scratch / "sources.list").write_text(f"{kind} {mirrors[0]} {suite} main\n")
    options = [
        f"-oDir::Etc::sourcelist={scratch}/sources.list",
        "-oDir::Etc::sourceparts=-",
        f"-oDir::State::lists={scratch}/lists",
        f"-oDir::Cache={scratch}/cache",
        "-oAcquire::Languages=none",
        "-oAcquire::Check-Valid-Until=false",
        "-oAcquire::Retries=3",
    ]
    _run("apt-get", *options, "update")
    return options


def _unpack(archive, scratch):
    out = scratch / "unpacked"
    out.mkdir()
    _run("tar", "--no-same-owner", "-xf", archive, "-C", out, "--strip-components=1")
    return out


def _debian_source(package, version, suite, scratch):
    options = _suite(suite, "deb-src", scratch)
    _run("apt-get", *options, "source", "--download-only", package, cwd=scratch)
    (archive,) = scratch.glob(f"{package}_{version}*.orig.tar.*[!c]")
    return _unpack(archive, scratch)


def _debian_release(version, scratch):
    return _debian_source("libzstd", version, DEBIAN_RELEASES[version], scratch)


def _crate(name, version, scratch):
    (scratch / "src").mkdir()
    (scratch / "src/lib.rs").touch()
    (scratch / "Cargo.toml").write_text(
        '[package]\nname = "fetch"\nversion = "0.0.0"\n[workspace]\n[dependencies]\n'
        f'{name} = {{ version = "={version}", default-features = false }}\n'
    )
    _run("cargo", "vendor", "--respect-source-config", "vendor", cwd=scratch)
    return scratch / "vendor" / name


def _crate_release(version, scratch):
    return _crate("zstd-sys", CRATE_RELEASES[version], scratch) / "zstd"


def release(version):
    """A plain folder holding one zstd release."""
    fetch = _debian_release if version in DEBIAN_RELEASES else _crate_release
    return cached(f"zstd-{version}", lambda scratch: fetch(version, scratch))


def _repository(library, versions, folder_of, scratch):
    """One tagged commit per release. Its hashes are reproducible."""
    repo = scratch / "repo"
    _run("git", "init", "-q", "-b", "dev", repo, env=GIT_ENV)
    for day, version in enumerate(versions):
        date = f"{1_600_000_000 + day * 86_400} +0000"
        env = {**GIT_ENV, "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
        for old in repo.iterdir():
            if old.name != ".git":
                shutil.rmtree(old) if old.is_dir() else old.unlink()
        shutil.copytree(folder_of(version), repo, symlinks=True, dirs_exist_ok=True)
        _run("git", "rm", "-rq", "--cached", "--ignore-unmatch", ".", cwd=repo, env=env)
        _run("git", "add", "-Af", cwd=repo, env=env)
        _run("git", "commit", "-qm", f"Release {version}", cwd=repo, env=env)
        _run("git", "tag", "-am", f"{library} {version}", f"v{version}", cwd=repo, env=env)
    return repo


def upstream():
    """A git repository of zstd's releases."""
    return cached(f"upstream-{RELEASES[-1]}", partial(_repository, "zstd", RELEASES, release))


def lz4_release(version):
    """A plain folder holding one LZ4 release."""
    return cached(f"lz4-{version}", partial(_debian_source, "lz4", version, LZ4_RELEASES[version]))


def lz4_upstream():
    """A git repository of LZ4's releases."""
    versions = list(LZ4_RELEASES)
    make = partial(_repository, "lz4", versions, lz4_release)
    return cached(f"lz4-upstream-{versions[-1]}", make)


def dtc_release(version):
    """A plain folder holding dtc 1.7.2 or 1.8.1."""
    fetch = {
        "1.7.2": partial(_debian_source, "device-tree-compiler", "1.7.2", "trixie"),
        "1.8.1": lambda scratch: _crate("libfdt-sys", "0.0.3", scratch) / "libfdt",
    }
    return cached(f"dtc-{version}", fetch[version])


def dtc_upstream():
    """A git repository of dtc's releases."""
    make = partial(_repository, "dtc", ["1.7.2", "1.8.1"], dtc_release)
    return cached("dtc-upstream-1.8.1", make)


def newest_kernel(packages):
    """The highest version among these names of Debian packages."""
    versions = re.findall(r"(?m)^linux-source-(\d+\.\d+)$", packages)
    if not versions:
        raise RuntimeError(f"{BACKPORTS} has no linux-source package")
    return max(versions, key=lambda version: [int(part) for part in version.split(".")])


def kernel(version):
    """A whole kernel source tree, not under git. `version` is one of KERNELS, or "mainline"."""

    def make(scratch):
        options = _suite(BACKPORTS if version == "mainline" else KERNELS[version], "deb", scratch)
        number = version
        if version == "mainline":
            number = newest_kernel(_run("apt-cache", *options, "pkgnames", "linux-source-"))
        _run("apt-get", *options, "download", f"linux-source-{number}", cwd=scratch)
        (package,) = scratch.glob("*.deb")
        _run("dpkg-deb", "-x", package, scratch / "package")
        return _unpack(scratch / f"package/usr/src/linux-source-{number}.tar.xz", scratch)

    return cached(f"linux-{version}", make)


def by_name(name):
    repositories = {
        "upstream": upstream,
        "lz4-upstream": lz4_upstream,
        "dtc-upstream": dtc_upstream,
    }
    if name in repositories:
        return repositories[name]()
    kind, _, version = name.partition("-")
    return {"zstd": release, "lz4": lz4_release, "dtc": dtc_release, "linux": kernel}[kind](version)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(by_name(argument))
