"""Find the shipped `rules/`, `cocci/` and `templates/`, in a wheel or in a checkout."""

from pathlib import Path


def shipped(*parts: str) -> Path:
    package = Path(__file__).parents[1]
    root = package / "data" if (package / "data").is_dir() else package.parent
    return root.joinpath(*parts)
