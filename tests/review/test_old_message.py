"""The message that the first release of freeze wrote for 1.5.7 into 6.12, on today's diff."""

from pathlib import Path

from tests.review.support import said, swap

MESSAGE = (Path(__file__).parent / "fixtures/message-36fea58.txt").read_text()


def test_it_still_opens_and_is_shown_unchecked(real, real_patch):
    head, diff = real_patch.partition("\n\n")[0], real_patch[real_patch.index("diff --git") :]
    message = swap(MESSAGE, "Update zstd from", "We move zstd from")
    result = real.review(f"{head}\n\n{message}---\n{diff}")
    assert result.ok and (result.base, result.release) == ("v1.5.2", "v1.5.7")
    assert "not checked" in said(result, "words") and "We move zstd" in said(result, "words")
