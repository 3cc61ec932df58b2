"""Build a kernel tree before and after a patch, and report what the patch made worse.

The tree is only read. ARCH, CROSS_COMPILE and LLVM mean what they mean to make.
"""

from argparse import ArgumentParser, Namespace

from freeze_tool.cli import before_and_after
from freeze_tool.cli.console import Console
from freeze_tool.cli.options import open_recipe, whole_number
from freeze_tool.kbuild.runs import PatchedState
from freeze_tool.kbuild.toolchain import architectures
from freeze_tool.kernel.tree import KernelTree
from freeze_tool.vendored import shape
from freeze_tool.verify.result import Verification, render
from freeze_tool.verify.run import VerifyOptions, verify

EXAMPLE = """
freeze verify --kernel linux --patch zstd.patch --arch x86_64 --config modules
freeze verify --kernel linux --patch zstd.patch --arch all --boot -o verify.json
"""
failure_code = before_and_after.failure_code


def configure(parser: ArgumentParser) -> None:
    before_and_after.add_options(parser)
    parser.add_argument(
        "--arch",
        metavar="NAME",
        action="append",
        default=[],
        help=f"{', '.join(architectures())}, all, or a .toml file; may be repeated "
        "(default: $ARCH, else this machine's)",
    )
    parser.add_argument(
        "--config",
        metavar="NAME",
        action="append",
        default=[],
        help="one of the recipe's; zstd has builtin, preboot, modules, compress, decompress and "
        "callers; may be repeated (default: all of them)",
    )
    parser.add_argument("--boot", action="store_true", help="also boot, and try each caller")
    parser.add_argument(
        "--accel",
        choices=("auto", "kvm", "tcg"),
        default="auto",
        help="for QEMU (default: KVM if it boots the unpatched kernel)",
    )
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=whole_number,
        default=VerifyOptions.timeout,
        help="a guest that is silent this long has hung (default: %(default)s)",
    )


def exit_code(result: Verification, *, bisecting: bool) -> int:
    checks = [check for boot in result.boots for check in boot.checks]
    failed = {check.name for check in checks if check.status == "failed"}
    if bisecting and failed == {"build"}:
        return before_and_after.SKIP  # The question was how it boots.
    if result.failed or result.ok:
        return int(result.failed)
    return before_and_after.SKIP if bisecting else 2


def run(args: Namespace, console: Console) -> int:
    words = [f"--arch={name}" for name in args.arch] + [f"--config={name}" for name in args.config]
    words += ["--boot", f"--accel={args.accel}", f"--timeout={args.timeout}"] if args.boot else []
    request = VerifyOptions(
        archs=args.arch,
        configs=args.config,
        boot=args.boot,
        accelerator=args.accel,
        timeout=args.timeout,
        jobs=args.jobs,
        logs=args.logs,
        command=before_and_after.command_line("verify", args, *words),
    )

    def judge(tree: KernelTree, steps: list[PatchedState]) -> int:
        recipe = shape.fit(tree, open_recipe(args)).recipe
        result = verify(tree, steps, recipe, request, console.progress)
        console.findings(result.findings)
        for reason in result.unjudged:
            console.note(f"freeze: could not judge {reason}")
        before_and_after.deliver(args, console, render(result), result)
        return exit_code(result, bisecting=before_and_after.bisecting())

    return before_and_after.run(args, console, judge)
