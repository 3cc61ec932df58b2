"""Random functions: wherever a bound is said to be shown, gcc must find no input that breaks it."""

import os
import random
import subprocess

import pytest

from freeze_tool.cleanup import bounds
from freeze_tool.cleanup.context import Context
from freeze_tool.cleanup.headers import TreeHeaders, Visible
from freeze_tool.cleanup.outcome import Leave
from freeze_tool.cleanup.sites import find_mappings, offset_terms, read_mapping
from freeze_tool.cleanup.typeinfo import Types
from freeze_tool.kernel.tree import KernelTree
from tests.cleanup.support import CASES

TYPES = ["u8", "s8", "u16", "short", "int", "u32", "long", "size_t", "u64", "s64", "char", "bool"]
CONSTANTS = ["0", "1", "8", "63", "255", "4095", "4096", "64U", "0xffffffff", "-1", "PAGE_SIZE"]
# No C library, so that it also runs as a 32-bit program. It prints the number of each function
# that passes a range which neither fits nor ends exactly at the end of the page.
PRELUDE = """
typedef unsigned char u8; typedef signed char s8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64; typedef long long s64; typedef unsigned long size_t;
typedef _Bool bool;
#define PAGE_MASK (~(PAGE_SIZE - 1))
#define offset_in_page(x) ((unsigned long)(x) & ~PAGE_MASK)
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define min_t(t, a, b) min((t)(a), (t)(b))
#define kmap(page) ((char *)page)
#define kunmap(page)
#define memset(to, value, length) check((size_t)(to), length)
struct page;
static int broken, fuel;
static void check(size_t off, size_t len)
{
	broken |= off + len != PAGE_SIZE && (off > PAGE_SIZE || len > PAGE_SIZE - off);
}
static void system_call(long narrow, long wide, long a, void *b, long c)
{
#ifdef __i386__
	asm volatile("int $0x80" : "+a"(narrow) : "b"(a), "c"(b), "d"(c) : "memory");
#else
	asm volatile("syscall" : "+a"(wide) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
#endif
}
static const s64 edges[] = {
	0, 1, 2, 8, 62, 63, 64, 65, 127, 128, 255, 256, 4095, 4096, 4097, PAGE_SIZE - 8, PAGE_SIZE - 1,
	PAGE_SIZE, PAGE_SIZE + 1, 32768, 65535, 0x7fffffff, 0x80000000, 0xffffffff, 0x100000001,
	0x7fffffffffffffff, -0x7fffffffffffffff - 1, -1, -2, -8, -64, -4096,
};
#define TRY(number) \\
	broken = 0; \\
	for (int i = 0; i < 32 * 32 * 4; i++) \\
		fuel = 3, f##number(0, edges[i & 31], edges[i >> 5 & 31], edges[(i >> 10) * 9]); \\
	if (broken) system_call(4, 1, 1, #number " ", sizeof(#number));
"""


class Writer(random.Random):
    def variable(self):
        return self.choice("aaabbbc")

    def expression(self, depth=2):
        if not depth or self.random() < 0.4:
            return self.variable() if self.random() < 0.6 else self.choice(CONSTANTS)
        x, y = self.expression(depth - 1), self.expression(depth - 1)
        return self.choice(
            [
                f"({x} {self.choice('++--&&|^*')} {y})",
                f"({x} {self.choice(['<<', '>>'])} {self.choice([1, 4, 20])})",
                f"((long){x} {self.choice('/%')} {self.choice(['8', '64U', 'PAGE_SIZE'])})",
                f"({self.choice(TYPES)})({x})",
                f"(PAGE_SIZE - {x})",
                f"{self.choice('~-!')}({x})",
                f"({x} & ~PAGE_MASK)",
                f"offset_in_page({x})",
                f"{self.choice(['min', 'min', 'max'])}({x}, {y})",
                f"min_t({self.choice(TYPES)}, {x}, {y})",
                f"({self.condition(depth - 1)} ? {x} : {y})",
            ]
        )

    def condition(self, depth=1):
        if depth and self.random() < 0.3:
            return f"({self.condition(0)} {self.choice(['||', '&&'])} {self.condition(0)})"
        sign = self.choice([">", ">", ">", ">=", "<", "<=", "==", "!="])
        return f"{self.expression(depth)} {sign} {self.expression(depth)}"

    def statement(self, depth=1):
        v, w = self.variable(), self.variable()
        forms = [
            f"if ({self.condition()}) return;",
            f"if ({v} > {self.choice(CONSTANTS)}) return;",
            f"if ({v} < 0 || {v} > 255) return;",
            f"if ({v} > PAGE_SIZE - {w}) return;",
            f"if ({v} + {w} > PAGE_SIZE) return;",
            f"if ({self.condition(0)}) goto out;",
            f"{v} = min_t({self.choice(TYPES)}, {v}, PAGE_SIZE - {w});",
            f"{v} {self.choice(['=', '=', '+=', '-=', '&='])} {self.expression()};",
            f"{v} &= {self.choice(CONSTANTS)};",
            f"{v}++;",
        ]
        if depth:
            x, y = self.statement(0), self.statement(0)
            forms += [
                f"if ({self.condition()}) {{ {x} }} else {{ {y} }}",
                f"for (int n = 0; n < 3; n++) {{ {x} if ({self.condition(0)}) break; {y} }}",
                f"switch (c) {{ case 0: {x} case 1: {y} }}",
            ]
        return self.choice(forms)

    def function(self, number):
        offset = self.choice(["", " + a", " + a", " + a + c", f" + {self.expression()}"])
        length = self.choice(["b", "b", "1", "PAGE_SIZE - a", self.expression()])
        site = f"memset(kmap(page){offset}, 0, {length}); kunmap(page);"
        if self.random() < 0.2:
            site = f"for (int n = 0; n < 3; n++) {{ {site} {self.statement()} }}"
        lines = [self.statement() for _ in range(self.randint(1, 5))]
        code = "\n".join(lines)
        code += (
            f"\nout: if (!fuel--) return;\n{site}" if self.random() < 0.2 else f"\n{site}\nout:;"
        )
        types = ", ".join(f"{self.choice(TYPES)} {name}" for name in "abc")
        return f"void f{number}(struct page *page, {types})\n{{\n{code}\n}}\n"


def is_shown(text):
    ((offset, function),) = find_mappings(text)
    visible = Visible(TreeHeaders(KernelTree(CASES / "none", {"f.c": text})), "f.c")
    body = function.parse()
    context, mapping = Context(body, visible, Types(visible)), read_mapping(body, offset)
    try:
        bounds.check_bound(mapping, offset_terms(mapping, context), context)
    except Leave:
        return False
    return True


def broken_by_gcc(functions, folder):
    calls = "".join(f"TRY({number})\n" for number in functions)
    main = f"void _start(void)\n{{\n{calls}system_call(1, 60, 0, 0, 0);\n}}\n"
    (folder / "f.c").write_text(PRELUDE + "".join(functions.values()) + main)
    found = set()
    for flags in (
        "-m64 -DPAGE_SIZE=4096UL",
        "-m32 -DPAGE_SIZE=4096UL -funsigned-char",
        "-m64 -DPAGE_SIZE=65536UL",
    ):
        plain = ["-w", "-fwrapv", "-nostdlib", "-static", "-fno-stack-protector", "-fno-pie"]
        subprocess.run(["gcc", *flags.split(), *plain, "f.c", "-o", "f"], cwd=folder, check=True)
        found.update(
            subprocess.run(
                [folder / "f"], capture_output=True, check=True, timeout=600
            ).stdout.split()
        )
    return [functions[int(number)] for number in sorted(found)]


def shown_functions(count, seed):
    writer = Writer(seed)
    functions = {number: writer.function(number) for number in range(count)}
    return {number: text for number, text in functions.items() if is_shown(text)}


@pytest.mark.parametrize("count", [250, pytest.param(3000, marks=pytest.mark.matrix)])
def test_a_shown_bound_holds(count, tmp_path):
    shown = shown_functions(count, int(os.environ.get("FREEZE_SEED", count)))
    print(f"{len(shown)} of {count} shown")
    assert len(shown) > count // 20
    assert broken_by_gcc(shown, tmp_path) == []


def test_a_prover_that_ignores_wrapping_is_caught(tmp_path, monkeypatch):
    def never_wraps(_self, path, value, to):
        yield path, value._replace(type=to)

    monkeypatch.setattr(bounds.Evaluator, "convert", never_wraps)
    text = (
        "void f0(struct page *page, size_t a, size_t b, int c)\n{\n"
        "if (a + b > PAGE_SIZE) return;\nmemset(kmap(page) + a, 0, b); kunmap(page);\n}\n"
    )
    assert is_shown(text)
    assert broken_by_gcc({0: text}, tmp_path) == [text]
