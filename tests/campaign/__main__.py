"""Plant seeded edits in real kernels, import real releases, and see that none goes astray.

The family "merge" fails if an edit is lost, misplaced or undermined in silence, if the accounting
raises a false alarm, or if too many added statements conflict. The other families fail if an import
exits 0 and kbuild cannot build the result, or if a harmless change stops an import.
docs/accounting.md gives the method.
"""

import argparse
import math
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.campaign import builds, plants
from tests.campaign.edits import ADDED, WEIGHTS, planted
from tests.campaign.oracle import CONFLICT, GONE, KEPT, LOST, MISPLACED, UNDERMINED
from tests.campaign.run import REFUSED, Pair, Stopped

PAIRS = ("6.12:1.5.5", "6.12:1.5.7", "6.12:1.6.0", "mainline:1.6.0")
BUILT_PAIRS = ("6.12:1.5.7", "mainline:1.6.0")
FAMILIES = ("merge", *plants.FAMILIES)
OUTCOMES = (KEPT, GONE, CONFLICT, REFUSED, LOST, MISPLACED, UNDERMINED)
MOST_CONFLICTS = 0.12
PER_IMPORT = 250


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.campaign", description=__doc__)
    add = parser.add_argument
    add("--family", action="append", choices=FAMILIES, help="default: all of them")
    add("--count", type=int, default=2000, help=f"merge: edits in all, {PER_IMPORT} to an import")
    add("--imports", type=int, default=13, help="other families: imports for each pair")
    add("--builds", type=int, default=4, help="how many of those that exit 0 go through kbuild")
    add("--seed", type=int, default=1)
    add("--pair", action="append", metavar="KERNEL:RELEASE", help="such as 6.12:1.5.7")
    add("--only", metavar="BATCH[:MARK]", help="repeat one import, or one edit of it")
    add("--keep", type=Path, metavar="DIR", help="with --only: leave the edited kernel here")
    return parser


def _batches(pair, args, count):
    if args.only:
        batch, _, mark = args.only.partition(":")
        edits = pair.draw(args.seed, int(batch), PER_IMPORT)
        yield int(batch), [edit for edit in edits if mark in ("", edit.mark)]
        return
    for batch in range(math.ceil(count / PER_IMPORT)):
        yield batch, pair.draw(args.seed, batch, PER_IMPORT)[: count - batch * PER_IMPORT]


def _tell(pair, each, seed):
    edit = each.edit
    caught = " (the accounting stops it)" if each.caught else ""
    print(f"{each.outcome}{caught}: {edit.action} in {edit.name}, {edit.path}:{each.line}")
    print(f"    {pair.tree[edit.path][edit.start : edit.end]!r} -> {edit.text!r}: {each.why}")
    repeat = f"--pair {pair.name} --seed {seed} --only {each.batch}:{edit.mark}"
    print(f"    --family merge {repeat}", flush=True)


def _table(judged):
    print(f"\n{'':<18}{'edits':>7}" + "".join(f"{outcome:>11}" for outcome in OUTCOMES))
    for kind in (*WEIGHTS, None):
        tally = Counter(j.outcome for j in judged if kind in (None, (j.edit.place, j.edit.action)))
        cells = "".join(f"{tally[outcome]:>11}" for outcome in OUTCOMES)
        if tally:
            print(f"{' '.join(kind or ['all']):<18}{tally.total():>7}{cells}")


def _conflict_share(judged):
    """Of the statements added to functions, the share that stops the import."""
    added = [j for j in judged if j.edit.place == "function" and j.edit.action in ADDED]
    return sum(j.outcome in (CONFLICT, REFUSED) for j in added) / max(1, len(added))


def _run_pair(name, args, count, scratch):
    pair = Pair(name, args.keep or scratch)
    judged = []
    for batch, edits in _batches(pair, args, count):
        for each in pair.attempt(edits, batch):
            judged.append(each)
            if each.is_bad or each.outcome == REFUSED:
                _tell(pair, each, args.seed)
        if args.keep:
            pair.write(planted(pair.tree, edits))
    for batch, alarm in pair.false_alarms:
        repeat = f"--family merge --seed {args.seed} --only {batch}"
        where = "with no edit" if batch is None else repeat
        print(f"FALSE ALARM: {alarm.path}:{alarm.line}: {alarm.message}\n    --pair {name} {where}")
    share = _conflict_share(judged)
    print(f"{name}: {len(judged)} edits; {share:.1%} of added statements conflict", flush=True)
    return judged, len(pair.false_alarms)


def _merge_fails(args):
    names = args.pair or PAIRS
    judged, false_alarms, failed = [], 0, False
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                some, alarms = _run_pair(name, args, args.count // len(names), Path(scratch))
            except Stopped as stop:
                print(f"{name} does not import even with no edit: {stop}")
                failed = True
                continue
        judged += some
        false_alarms += alarms
    _table(judged)
    bad = [each for each in judged if each.is_bad]
    share = _conflict_share(judged)
    print(f"\nAdded statements that conflict: {share:.1%} (at most {MOST_CONFLICTS:.0%})")
    print(f"Lost, misplaced or undermined by the merge: {len(bad)}")
    print(f"  of which the accounting stops: {sum(each.caught for each in bad)}")
    print(f"False alarms of the accounting: {false_alarms}")
    # A share of a few edits says nothing.
    too_many = share > MOST_CONFLICTS and len(judged) >= 1000
    return bool(bad or false_alarms or failed or too_many)


def _trials(kernel, args, families):
    only, _, mark = (args.only or "").partition(":")
    builds_left = args.builds
    for number in [int(only)] if only else range(args.imports):
        drawn = kernel.draw(args.seed, number, families)
        if not (chosen := [plant for plant in drawn if mark in ("", plant.mark)]):
            continue
        trial = kernel.attempt(number, chosen, build=builds_left > 0)
        builds_left -= trial.outcome in (builds.BUILT, builds.BROKEN)
        what = chosen[0].family if len(chosen) == 1 else f"{len(chosen)} plants"
        print(f"{kernel.name} import {number}, {what}: {trial.outcome} {trial.why}", flush=True)
        if trial.is_bad:
            print("\n".join(plant.describe() for plant in chosen))
            named = " ".join(f"--family {family}" for family in families)
            print(f"    {named} --pair {kernel.name} --seed {args.seed} --only {number}")
        if args.keep:
            kernel.write(plants.planted(kernel.tree, chosen))
        yield trial


def _builds_fail(args, families):
    trials, failed = [], False
    for name in args.pair or BUILT_PAIRS:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                kernel = builds.WholeKernel(name, (args.keep or Path(scratch)).absolute())
            except Stopped as stop:
                print(f"{name} does not import even with no edit: {stop}")
                failed = True
                continue
            trials += _trials(kernel, args, families)
    print(f"\n{'plants':<12}" + "".join(f"{outcome:>11}" for outcome in builds.OUTCOMES))
    for family in families:
        tally = Counter(t.outcome for t in trials for plant in t.plants if plant.family == family)
        print(f"{family:<12}" + "".join(f"{tally[outcome]:>11}" for outcome in builds.OUTCOMES))
    return failed or any(trial.is_bad for trial in trials)


def main(argv=None):
    args = _parser().parse_args(argv)
    chosen = args.family or FAMILIES
    failed = "merge" in chosen and _merge_fails(args)
    if families := [family for family in plants.FAMILIES if family in chosen]:
        failed |= _builds_fail(args, families)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
