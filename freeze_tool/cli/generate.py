"""Write DIR/lib/zstd/ and DIR/include/linux/zstd*.h for one release. Needs no kernel."""

import argparse
from pathlib import Path

from freeze_tool.cli import options
from freeze_tool.cli.console import Console
from freeze_tool.support.files import shipped
from freeze_tool.support.text import count
from freeze_tool.update import layout
from freeze_tool.update.generate import check_outdir, generate, refuse_errors, write_outdir
from freeze_tool.vendored import stamps

EXAMPLE = "freeze generate --upstream ~/src/zstd --tag v1.5.7 -o out"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_upstream(parser)
    options.add_release(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="where to write"
    )
    parser.add_argument(
        "--format", choices=layout.MODES, default="touched", help="what clang-format lays out"
    )


def run(args: argparse.Namespace, console: Console) -> int:
    recipe, source = options.open_upstream(args, console)
    check_outdir(args.output, recipe)
    release, signature = options.open_release(args, source, console)
    generated = generate(release, recipe)
    refuse_errors(generated.findings, release)
    style = shipped("templates", "linux", "clang-format.yaml").read_text()
    tree = layout.lay_out(generated.files, {}, release.files, args.format, style, recipe)
    tree = {**tree, **stamps.written(tree.get, release, source, recipe)}
    write_outdir(args.output, tree, recipe)
    console.findings(generated.findings)
    console.result(
        f"Wrote {release.name} to {args.output}: {count(len(tree), 'file')}.\n"
        f"Tag signature: {signature.description}.",
        {
            "ok": True,
            "release": release.name,
            "commit": release.commit,
            "signature": vars(signature),
            "output": str(args.output),
            "files": sorted(tree),
            "findings": [finding.as_json() for finding in generated.findings],
        },
    )
    return 0
