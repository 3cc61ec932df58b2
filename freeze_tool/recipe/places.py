"""Find a recipe's files: its templates, and the data of the commands that need their own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from freeze_tool.support import files
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped
from freeze_tool.support.text import tidy

LINUX = "linux"


def default_library() -> str:
    return shipped("rules", "default").read_text().strip()


def libraries_in(root: Path) -> list[str]:
    return sorted({path.parent.name for path in root.glob("*/*.toml")} - {LINUX})


def recipe_in(root: Path, library: str) -> Path:
    known = libraries_in(root)
    if library not in known:
        raise FreezeError(
            f"unknown library {library!r}",
            f"Choose from {', '.join(known)}, or give --rules a recipe of your own.",
        )
    return root / library


def shipped_recipe(library: str) -> Path:
    return recipe_in(shipped("rules"), library)


@dataclass(frozen=True)
class Places:
    folder: Path | None = None
    """The recipe's folder. A recipe in a single file has none."""
    templates: tuple[Path, ...] = ()
    """The first that has a template counts."""
    given: Path | None = field(default=None, compare=False)
    """The file or folder that the user named, if the recipe is not a shipped one."""

    @classmethod
    def of(cls, library: str, origin: Path | None) -> "Places":
        usual = (shipped("templates", library), shipped("templates", LINUX))
        if origin and origin.is_dir():
            return cls(origin.absolute(), (origin.absolute() / "templates", *usual))
        return cls(None, usual)

    def find_template(self, name: str) -> Path | None:
        return next((root / name for root in self.templates if (root / name).is_file()), None)

    def template(self, name: str) -> Path:
        found = self.find_template(name)
        if found is None:
            raise FreezeError(
                f"the recipe lacks the template {name}",
                f"Write {self.templates[0] / name}; docs/rules.md describes it.",
            )
        return found

    def templates_in(self, folder: str) -> dict[str, str]:
        """Read every template below a folder, by its name."""
        found = {}
        for root in reversed(self.templates):
            for path in sorted((root / folder).rglob("*")):
                if path.is_file():
                    found[path.relative_to(root).as_posix()] = tidy(files.read_text(path))
        return found

    def own_templates(self) -> Iterator[str]:
        """Give the name and text of each template that the recipe's own folder brings."""
        if self.folder:
            for entry in Places(None, (self.folder / "templates",)).templates_in("").items():
                yield from entry

    def has_part(self, command: str) -> bool:
        return self.folder is not None and (self.folder / f"commands/{command}.toml").is_file()

    def part(self, command: str) -> Path:
        """Find the data file that one command needs beyond the rules."""
        name = f"commands/{command}.toml"
        if self.folder is None or not self.has_part(command):
            raise FreezeError(
                f"the recipe lacks {name}, which `freeze {command}` needs",
                f"Add it to {self.folder or 'a recipe folder'}; docs/rules.md describes it.",
            )
        return self.folder / name
