"""Plant seeded edits in real kernels, import real releases, and see that none goes astray.

Exits 1 if an edit is lost or misplaced, if the accounting raises a false alarm, if too many
added statements conflict, or if a pair does not import. docs/accounting.md gives the method.
"""

import argparse
import math
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.campaign.edits import WEIGHTS, planted
from tests.campaign.oracle import CONFLICT, GONE, KEPT, LOST, MISPLACED
from tests.campaign.run import REFUSED, Pair, Stopped

PAIRS = ("6.12:1.5.5", "6.12:1.5.7", "6.12:1.6.0", "mainline:1.6.0")
OUTCOMES = (KEPT, GONE, CONFLICT, REFUSED, LOST, MISPLACED)
MOST_CONFLICTS = 0.12
PER_IMPORT = 250


def _parser():
    parser = argparse.ArgumentParser(prog="python -m tests.campaign", description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=2000, help=f"edits in all, {PER_IMPORT} to an import")
    add("--seed", type=int, default=1)
    add("--pair", action="append", metavar="KERNEL:RELEASE", help=f"default: {' '.join(PAIRS)}")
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
    print(f"    --pair {pair.name} --seed {seed} --only {each.batch}:{edit.mark}", flush=True)


def _table(judged):
    print(f"\n{'':<18}{'edits':>7}" + "".join(f"{outcome:>10}" for outcome in OUTCOMES))
    for kind in (*WEIGHTS, None):
        tally = Counter(j.outcome for j in judged if kind in (None, (j.edit.place, j.edit.action)))
        cells = "".join(f"{tally[outcome]:>10}" for outcome in OUTCOMES)
        if tally:
            print(f"{' '.join(kind or ['all']):<18}{tally.total():>7}{cells}")


def _conflict_share(judged):
    """Of the statements added to functions, the share that stops the import."""
    added = [j for j in judged if (j.edit.place, j.edit.action) == ("function", "insert")]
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
        where = "with no edit" if batch is None else f"--seed {args.seed} --only {batch}"
        print(f"FALSE ALARM: {alarm.path}:{alarm.line}: {alarm.message}\n    --pair {name} {where}")
    share = _conflict_share(judged)
    print(f"{name}: {len(judged)} edits; {share:.1%} of added statements conflict", flush=True)
    return judged, len(pair.false_alarms)


def main(argv=None):
    args = _parser().parse_args(argv)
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
    print(f"Lost or misplaced by the merge: {len(bad)}")
    print(f"  of which the accounting stops: {sum(each.caught for each in bad)}")
    print(f"False alarms of the accounting: {false_alarms}")
    # A share of a few edits says nothing.
    too_many = share > MOST_CONFLICTS and len(judged) >= 1000
    return int(bool(bad or false_alarms or failed or too_many))


if __name__ == "__main__":
    sys.exit(main())
