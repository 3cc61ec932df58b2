"""A file is read one function at a time, which must give what reading it whole does."""

import pytest

from freeze_tool.csource import statements

FUNCTION = "int f(void)\n{\n\treturn 1;\n}\n"


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (f"{FUNCTION}\n\n  /* g */\n{FUNCTION}#endif\n", 3),
        (f"{FUNCTION} \n\t", 1),
        (f"/*\n}}\n*/\n#define A {{ \\\n}}\n{FUNCTION}{FUNCTION}", 2),
        (f"int a = (({{\n1;\n}}\n));\n{FUNCTION}", 1),
        (f"void g(void)\n{{\nif (a) {{\n}}\n}}\n{FUNCTION}", 2),
        ("struct a {\nint b;\n}\nc;\n", 2),
    ],
)
def test_pieces_have_the_statements_of_the_whole(text, number):
    assert len(statements.pieces(text)) == number
    assert statements.statements(text) == statements._cut(text)
