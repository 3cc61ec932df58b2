"""The diff of definitions goes by name, and ignores comments, layout and order."""

from freeze_tool.csource.definitions import definitions_in, diff, reached_from, uses
from freeze_tool.csource.items import items

OLD = """\
#include <asm/unaligned.h>
int same(void) { return 1; }
int edited(void) { return 2; }
int removed(void);
#ifdef SMALL
#define SIZE 1
#else
#define SIZE 2
#endif
"""
NEW = """\
#include <linux/unaligned.h>
#ifdef SMALL
#define SIZE 0
#else
#define SIZE 2
#endif
int edited(void) { return 3; }
EXPORT_SYMBOL(edited);
/* It has moved. */
int same(void)
{
	return 1; /* and has comments */
}
"""


def test_each_difference_has_its_name_and_both_sides():
    found = diff(definitions_in(OLD), definitions_in(NEW))
    assert [(*key, len(each.old), len(each.new)) for key, each in found.items()] == [
        ("include", "unaligned.h", 1, 1),
        ("macro", "SIZE", 2, 2),
        ("function", "edited", 1, 1),
        ("export", "edited", 0, 1),
        ("prototype", "removed", 1, 0),
    ]


def test_a_string_is_one_token_whatever_it_holds():
    text = 'int say(void) { return put("a helper b"); } /* c */\n#define TWO "d e"\n'
    function, macro = items(text)
    assert function.tokens[-5:] == ["(", '"a helper b"', ")", ";", "}"]
    assert macro.tokens == ["#", "define", "TWO", '"d e"']
    reached = reached_from(["say"], uses({"a.c": text}))
    assert "put" in reached and "helper" not in reached
