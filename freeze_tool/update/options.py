"""Hold what the user may choose about an import or a pick."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from freeze_tool.patch.provenance import Provenance
from freeze_tool.support.errors import FreezeError
from freeze_tool.update.layout import MODES
from freeze_tool.vendored.resolutions import CHOICES, Resolution, Resolutions

SIDES = ("upstream", "kernel")


@dataclass(frozen=True)
class Options:
    base: str | None = None
    format: str = "touched"
    prefer: str | None = None
    discard_local: bool = False
    cleanups: bool = True
    allow_downgrade: bool = False
    compiles: bool = True
    """Whether the tree judges the result, which runs its Makefiles. The diff is the same."""
    indents: bool = True
    """Whether a pick's lines are indented for where they land. Not every freeze did that."""
    resolutions: Resolutions = field(default_factory=dict)
    keep_exports: bool = False
    from_kernel: str = ""
    """The packed record of another kernel's changes. Another zlib would pack it otherwise."""

    def flags(self) -> Sequence[str]:
        """The choices that differ from the defaults, as the command line spells them."""
        chosen = {
            f"--format={self.format}": self.format != Options.format,
            f"--prefer={self.prefer}": bool(self.prefer),
            "--discard-local": self.discard_local,
            "--no-cleanups": not self.cleanups,
            "--allow-downgrade": self.allow_downgrade,
            "--keep-exports": self.keep_exports,
        }
        return [flag for flag, is_set in chosen.items() if is_set]

    @classmethod
    def recorded(cls, provenance: Provenance) -> "Options":
        """The options that a patch says it was made with. The base is left for the caller."""
        flags = {name: value for name, _, value in (f.partition("=") for f in provenance.options)}
        options = cls(
            format=flags.get("--format", cls.format),
            prefer=flags.get("--prefer"),
            discard_local="--discard-local" in flags,
            cleanups="--no-cleanups" not in flags,
            allow_downgrade="--allow-downgrade" in flags,
            resolutions={key: Resolution(key, *rest) for key, *rest in provenance.resolutions},
            keep_exports="--keep-exports" in flags,
            from_kernel=provenance.from_kernel,
        )
        valid = options.format in MODES and options.prefer in (None, *SIDES)
        valid &= all(resolution.take in CHOICES for resolution in options.resolutions.values())
        if not valid or set(options.flags()) != set(provenance.options):
            raise FreezeError(
                "the patch records options that this freeze does not know",
                f"It was made with freeze {provenance.tool[:20]}; use that version.",
            )
        return options
