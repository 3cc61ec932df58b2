"""The harness's inputs: the same bytes on every run, and frames from the library's own program."""

import random
import string
from collections.abc import Sequence
from pathlib import Path

from freeze_tool.check.compiler import check_surroundings
from freeze_tool.libraries.program import Program
from freeze_tool.support import tools
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.limits import MIB

PAGE = 4096
IMAGE_BYTES = 36 * MIB


def text(size: int = 280_000) -> bytes:
    """Words, phrases that recur and the odd table, so that every kind of sequence occurs."""
    dice = random.Random(1)
    words = [
        "".join(dice.choices(string.ascii_lowercase, k=dice.randint(2, 9))) for _ in range(900)
    ]
    weights = [1 / (rank + 3) for rank in range(len(words))]
    made = bytearray()
    while len(made) < size:
        made += " ".join(dice.choices(words, weights, k=60)).encode() + b".\n"
        start = dice.randrange(len(made))
        made += made[start : start + dice.randint(4, 300)]
        made += dice.randbytes(dice.randint(1, 7)) * dice.randint(1, 12)
    return bytes(made[:size])


def noise(size: int = 400_000) -> bytes:
    return random.Random(2).randbytes(size)


def image() -> bytes:
    """As large as a kernel, with matches across all of it and the worst case at its end."""
    dice, code, head = random.Random(3), text(), noise(MIB // 2)
    made = bytearray(head)
    while len(made) < IMAGE_BYTES - 2 * len(head):
        start = dice.randrange(len(code))
        made += code[start : start + 30_000] + dice.randbytes(40) + bytes(dice.randrange(200_000))
    for start in range(0, len(head), 2 * PAGE):
        made += head[start : start + PAGE] + dice.randbytes(16)
    return bytes(made + dice.randbytes(IMAGE_BYTES - len(made)))


def _run(program: Program, words: Sequence[str], data: bytes, folder: Path | None) -> tools.Result:
    result = program.run(*words, stdin=data, cwd=folder)
    check_surroundings(result, program.name)
    return result


def compressed(
    program: Program, words: Sequence[str], data: bytes, folder: Path | None = None
) -> bytes:
    result = _run(program, words, data, folder)
    if result.status:
        raise FreezeError(f"{program.name} failed: {result.err.strip()}", program.hint)
    return result.stdout


def refusal(program: Program, frame: Path, plain: Path, dictionary: Path | None) -> str:
    """Why the program does not get `plain` out of a frame, or "" if it does."""
    words = list(program.decode)
    if dictionary:
        words += [word.replace("{}", str(dictionary)) for word in program.dictionary]
    result = _run(program, words, frame.read_bytes(), None)
    if not result.status and result.stdout == plain.read_bytes():
        return ""
    return result.err.strip().rpartition(" : ")[2] or "it holds other bytes"


def _write_made(folder: Path, program: Program | None, *, of_image: bool) -> None:
    if program is None:
        return
    for sample in program.sample:
        if (sample.source == "image") == of_image:
            data = (folder / sample.source).read_bytes()[: sample.limit]
            output = [word.replace("{}", sample.name) for word in sample.output]
            made = compressed(program, [*sample.words, *output], data, folder)
            if not output:
                (folder / sample.name).write_bytes(made)


def write_small(folder: Path, program: Program | None) -> None:
    (folder / "text").write_bytes(text())
    (folder / "noise").write_bytes(noise())
    _write_made(folder, program, of_image=False)


def write_image(folder: Path, program: Program | None) -> None:
    (folder / "image").write_bytes(image())
    _write_made(folder, program, of_image=True)
