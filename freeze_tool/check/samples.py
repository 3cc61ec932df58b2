"""The harness's inputs: the same bytes on every run, and frames from the real zstd program."""

import random
import string
from pathlib import Path

from freeze_tool.check.compiler import check_surroundings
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


def zstd(*words: str | Path, stdin: bytes = b"") -> tools.Result:
    unset = dict.fromkeys(("ZSTD_CLEVEL", "ZSTD_NBTHREADS"))
    result = tools.run(["zstd", "-q", *words], stdin=stdin, env=unset)
    check_surroundings(result, "zstd")
    return result


def compressed(data: bytes, *words: str | Path) -> bytes:
    result = zstd("-c", *words, stdin=data)
    if result.status:
        raise FreezeError(f"zstd failed: {result.err.strip()}", "Install zstd 1.4 or later.")
    return result.stdout


def write_small(folder: Path) -> None:
    plain, dictionary = text(), folder / "dictionary"
    (folder / "text").write_bytes(plain)
    (folder / "noise").write_bytes(noise())
    training = ("--train-fastcover=k=200,d=8,f=16", "-B1024", "--maxdict=4096")
    compressed(b"", *training, folder / "text", "-o", dictionary)
    sized = f"--stream-size={len(plain)}"
    for name, words in {
        "fast": ("--fast=3", "--no-check", sized),
        "default": ("-3",),
        "best": ("-19", sized),
    }.items():
        (folder / f"{name}.zst").write_bytes(compressed(plain, *words))
    (folder / "page.zst").write_bytes(compressed(plain[:PAGE], "-D", dictionary))


def write_image(folder: Path) -> None:
    """kbuild pipes the kernel into zstd with a window of 128 MiB, but takes minutes to do it."""
    plain = image()
    (folder / "image").write_bytes(plain)
    (folder / "image.zst").write_bytes(compressed(plain, "-1", "--long=27"))
