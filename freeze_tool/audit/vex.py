"""Write the answers about advisories as an OpenVEX 0.2.0 document, which scanners read."""

import json
import uuid
from collections.abc import Sequence
from urllib.parse import quote

from freeze_tool import __version__
from freeze_tool.audit.advisories import AdvisoryAnswer, how_to_fix
from freeze_tool.git.commit import Author
from freeze_tool.pick.plan import Picker


def _package_url(name: str, version: str) -> str:
    return f"pkg:generic/{quote(name)}" + (f"@{quote(version, safe='')}" if version else "")


def _statement(
    answer: AdvisoryAnswer, product: dict[str, object], picker: Picker
) -> dict[str, object]:
    advisory = answer.advisory
    about = {"name": advisory.id, "aliases": advisory.aliases, "description": advisory.summary}
    statement: dict[str, object] = {
        "vulnerability": {key: value for key, value in about.items() if value},
        "products": [product],
        "status": answer.status,
        "status_notes": answer.reasons,
    }
    if answer.status == "not_affected":
        statement["justification"] = "vulnerable_code_not_present"
        statement["impact_statement"] = answer.reasons
    elif answer.status == "affected":
        statement["action_statement"] = how_to_fix(advisory, picker)
    return statement


def as_vex(answers: Sequence[AdvisoryAnswer], picker: Picker, author: Author) -> str:
    """The product is the kernel, and the library is a component of it."""
    version = "" if picker.port else picker.base.name
    product: dict[str, object] = {
        "@id": _package_url("linux", picker.tree.version),
        "subcomponents": [{"@id": _package_url(picker.recipe.name, version)}],
    }
    content = {
        "author": str(author),
        "timestamp": author.date.isoformat(timespec="seconds"),
        "version": 1,
        "tooling": f"freeze {__version__}",
        "statements": [_statement(answer, product, picker) for answer in answers],
    }
    # The same content gets the same name, so that a build can be repeated.
    name = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(content)).urn
    document = {"@context": "https://openvex.dev/ns/v0.2.0", "@id": name, **content}
    return json.dumps(document, indent=2) + "\n"
