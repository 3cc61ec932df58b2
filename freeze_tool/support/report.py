"""Write the JSON of a command's report, whether it is printed or saved in a file."""

import json
from collections.abc import Mapping

SCHEMA = 1
"""A new field leaves this as it is. It rises only if a field goes or changes its meaning."""


def common_fields(command: str) -> dict[str, object]:
    """The fields that every report starts with."""
    return {"schema": SCHEMA, "command": command}


def as_text(command: str, fields: Mapping[str, object]) -> str:
    return json.dumps({**common_fields(command), **fields}, indent=2, default=str) + "\n"
