"""Comments that mean something to a kernel build: kernel-doc, and falling through."""

import re
from collections.abc import Iterator, Sequence

from freeze_tool.csource import lexer
from freeze_tool.passes.document import Change
from freeze_tool.recipe.schema import Comment, Fallthrough

_LABEL = re.compile(r"\s*(?:case\b|default\s*:)")
_ENDS_STATEMENT = re.compile(r"[;:}]\s*\Z")


def _falls_through(text: str, comment: lexer.Token) -> bool:
    """Say whether a statement can stand here, between another statement and a label."""
    masked = lexer.mask(text)
    before = masked[max(0, comment.start - 2000) : comment.start]
    # The first label of a switch has nothing to fall from, and a macro may have marked it.
    marked = re.search(r"(?i)fallthrough\)?\s*;\s*\Z", before)
    return bool(_LABEL.match(masked, comment.end) and _ENDS_STATEMENT.search(before) and not marked)


def rewrite_comments(
    text: str, comments: Sequence[Comment], fallthroughs: Sequence[Fallthrough]
) -> Iterator[Change]:
    openers = [(old, new, rule.id) for rule in comments for old, new in rule.openers.items()]
    openers.sort(key=lambda opener: -len(opener[0]))
    markers = [(re.compile(rule.pattern), rule) for rule in fallthroughs]
    for comment in lexer.comments(text):
        for pattern, rule in markers:
            if pattern.fullmatch(comment.text) and _falls_through(text, comment):
                yield Change(comment.start, comment.end, rule.statement, (rule.id,))
                break
        else:
            for old, new, rule_id in openers:
                if comment.text.startswith(old) and len(comment.text) >= len(old) + 2:
                    yield Change(comment.start, comment.start + len(old), new, (rule_id,))
                    break
