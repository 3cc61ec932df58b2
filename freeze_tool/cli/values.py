"""Types of option values."""

import re
from argparse import ArgumentTypeError


def whole_number(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0, of at most nine digits")
    return int(text)
