"""Record what every command gives, and show what a later freeze gives differently.

    python -m tests.recorded record DIR [--real] [--freeze CHECKOUT] [NAME...]
    python -m tests.recorded compare DIR [--real] [--freeze CHECKOUT] [NAME...]

A recording holds upstream's code and the kernel's, so it is never committed. It also holds its
inputs, so a change to the toy library or a newer mainline does not spoil it.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.recorded import real, recording, toy
from tests.support import inputs
from tests.support.run import freeze

SUITES = {"toy": toy, "real": real}


def _arguments():
    parser = argparse.ArgumentParser(
        prog="python -m tests.recorded",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("action", choices=("record", "compare"))
    add("folder", type=Path, metavar="DIR")
    add("names", nargs="*", metavar="NAME", help="only scenarios with this in their name")
    add("--real", action="store_true", help="also real releases into real kernels")
    add("--freeze", type=Path, metavar="CHECKOUT", help="run this one (default: as Python finds)")
    add("--keep", type=Path, metavar="DIR", help="with compare, save the new outputs here")
    add("--lines", type=int, default=40, metavar="N", help="how much of each diff to show")
    args = parser.parse_intermixed_args()
    if args.freeze and not (args.freeze / "freeze_tool").is_dir():
        parser.error(f"{args.freeze} is not a checkout of freeze")
    args.scenarios = _chosen(args)
    if not args.scenarios:
        parser.error("no scenario has such a name")
    absent = [name for name in args.scenarios if not (args.folder / name).is_dir()]
    if args.action == "compare" and absent:
        parser.error(f"{args.folder} has no recording of {absent[0]}")
    return args


def _chosen(args):
    found = {}
    for suite in ("toy", "real") if args.real else ("toy",):
        for scenario in SUITES[suite].SCENARIOS:
            name = f"{suite}/{scenario.__name__}"
            if not args.names or any(part in name for part in args.names):
                found[name] = scenario
    return found


def _inputs(folder, suite):
    final = folder.resolve() / "inputs" / suite
    if not final.exists():
        unfinished = final.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        SUITES[suite].make_inputs(unfinished)
        unfinished.rename(final)
    return final


def _show(scenario, found, limit, seen):
    """Print each diff. One change often shows in many outputs, and is printed only once."""
    print(f"{scenario}: {'DIFFERS' if found else 'same'}", flush=True)
    for name, lines in found.items():
        changed = tuple(line for line in lines if line.startswith(("+", "-")))
        if changed and changed in seen:
            print(f"  {name}: as in {seen[changed]}")
            continue
        seen[changed] = f"{scenario}/{name}"
        print(f"  {name}:", *(f"    {line[:200]}" for line in lines[:limit]), sep="\n")
        if len(lines) > limit:
            print(f"    and {len(lines) - limit} more lines")


def main():
    args = _arguments()
    os.environ.update({**inputs.GIT_ENV, **recording.FIXED_DATES})
    if args.freeze:
        os.environ["PYTHONPATH"] = str(args.freeze.resolve())
    differs, seen = False, {}
    with tempfile.TemporaryDirectory(prefix="freeze-recorded-") as scratch:
        # What an earlier freeze left in a cache could hide a change.
        os.environ["FREEZE_CACHE_DIR"] = f"{scratch}/cache"
        version = freeze("--version", cwd=scratch, expect=0).out.split()[-1]
        for name, scenario in args.scenarios.items():
            root = Path(scratch).resolve() / name
            root.mkdir(parents=True)
            recorder = recording.Recorder(root, _inputs(args.folder, root.parent.name), version)
            try:
                scenario(recorder)
            except (AssertionError, OSError) as error:
                if args.action == "record":
                    raise
                print(f"{name} stopped early: {error}")
                differs = True
            if args.action == "record":
                recording.save(recorder.kept, args.folder / name)
                print(f"{name}: recorded", flush=True)
                continue
            if args.keep:
                recording.save(recorder.kept, args.keep / name)
            found = recording.differences(recording.load(args.folder / name), recorder.kept)
            _show(name, found, args.lines, seen)
            differs = differs or bool(found)
    return 1 if differs else 0


if __name__ == "__main__":
    sys.exit(main())
