"""A result of `verify` or `bench` as a file."""

import json
from pathlib import Path

from freeze_tool.bench.result import Benchmark
from freeze_tool.kbuild import logs
from freeze_tool.support import files, tomlfile
from freeze_tool.support.errors import FreezeError
from freeze_tool.verify.result import Verification

SCHEMA = 1
Result = Verification | Benchmark


def command_of(result: Result) -> str:
    return "verify" if isinstance(result, Verification) else "bench"


def document(result: Result) -> str:
    table = {"schema": SCHEMA, "command": command_of(result), **result.as_json()}
    return json.dumps(table, indent=2) + "\n"


def keep(result: Result) -> Path:
    """Write it beside its logs."""
    path = Path(result.logs, logs.RESULT)
    files.write_whole(path, document(result), durable=False)
    return path


def load(path: Path) -> Result:
    """A result that `verify` or `bench` saved with -o or printed with --json."""
    try:
        table = json.loads(files.read_text(path))
        if not isinstance(table, dict) or table.get("command") not in ("verify", "bench"):
            raise ValueError("neither of them wrote it")
        if table.pop("schema", None) != SCHEMA:
            raise ValueError("its schema is not this version's")
        if "error" in table:
            raise ValueError("that run ended in an error")
        table.pop("ok", None)
        if table.pop("command") == "bench":
            return tomlfile.from_table(Benchmark, table)
        return tomlfile.from_table(Verification, Verification.fields_from(table))
    except (ValueError, RecursionError) as error:
        raise FreezeError(
            f"{path} is not a result of `freeze verify` or `freeze bench`: {error}",
            "Save one with -o FILE.",
        ) from error
