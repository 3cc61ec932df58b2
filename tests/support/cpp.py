"""The real preprocessor, as the judge of what a file means."""

import itertools
import re
import subprocess


def meanings(text, flags, unknown):
    """gcc's tokens for each setting of the unknown macros: undefined, 0, 1 or 2. None on error."""
    known = [re.match(r"-[DU](\w+)", flag)[1] for flag in flags]
    source = ""
    for values in itertools.product((None, 0, 1, 2), repeat=len(unknown)):
        source += "".join(f"#undef {name}\n" for name in (*known, *unknown))
        source += "".join(f"#undef {name}\n" for name in re.findall(r"#define (\w+)", text))
        for flag in flags:
            name, equals, value = flag[2:].partition("=")
            source += f"#define {name} {value if equals else 1}\n" * flag.startswith("-D")
        settings = zip(unknown, values, strict=True)
        source += "".join(f"#define {name} {v}\n" for name, v in settings if v is not None)
        source += f"{text}\nnext_setting\n"
    done = subprocess.run(
        ["gcc", "-E", "-P", "-w", "-nostdinc", "-xc", "-"],
        input=source,
        capture_output=True,
        text=True,
    )
    return None if done.returncode else done.stdout.split()
