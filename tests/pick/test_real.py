"""What the toy cannot show: exports between modules, a shim, wrappers, and checkpatch.pl."""

import shutil

from tests.pick.histories import changed_lines
from tests.sending.test_series import checkpatch
from tests.support import inputs
from tests.support.run import commit_all, edit, freeze, git, slim_kernel

MESSAGE = """\
Fix [the] hash (of a header, see commit 1234abc

0123456789abcdef0123 broke it, as this line tells at a length that no kernel would take.
#12 has more.
---
diff --git a/Makefile b/Makefile
Freeze-Format: 2

Fixes: 0123456789ab ("Something")
Cc: Some One <one@example.org>
Signed-off-by: An Author <author@example.org>
"""


def test_an_export_a_shim_and_a_wrapper_follow_and_the_message_is_fit_to_send(tmp_path):
    upstream, patch = tmp_path / "upstream", tmp_path / "fix.patch"
    kernel = slim_kernel("6.12", tmp_path / "linux")
    shim = kernel / "lib/zstd/common/mem.h"
    shutil.copytree(inputs.release("1.5.2") / "lib", upstream / "lib")
    (upstream / "contrib/linux-kernel").mkdir(parents=True)
    for shipped in (shim, kernel / "lib/zstd/zstd_compress_module.c"):
        shutil.copy(shipped, upstream / "contrib/linux-kernel")
    commit_all(upstream, "Release")
    git(upstream, "tag", "v1.5.2")
    for path in (upstream / "lib/common/mem.h", upstream / "contrib/linux-kernel/mem.h"):
        edit(path, "#endif /* MEM_H", "#define MEM_TWO 2\n\n#endif /* MEM_H")
    with (upstream / "lib/common/zstd_common.c").open("a") as stream:
        stream.write("unsigned ZSTD_half(unsigned n) { return n / MEM_TWO; }\n")
    anchor = "void ZSTD_invalidateRepCodes("
    edit(
        upstream / "lib/common/zstd_internal.h",
        anchor,
        f"unsigned ZSTD_half(unsigned n);\n{anchor}",
    )
    edit(upstream / "lib/compress/hist.c", "return ERR_isError(code);", "return ZSTD_half(code);")
    edit(
        upstream / "lib/compress/hist.c",
        '#include "hist.h"',
        '#include "hist.h"\n#include "../common/zstd_internal.h"',
    )
    wrappers = upstream / "contrib/linux-kernel/zstd_compress_module.c"
    edit(wrappers, "return ZSTD_maxCLevel();", "return ZSTD_maxCLevel() - 1;")
    fix = commit_all(upstream, MESSAGE)

    words = ("--upstream", upstream, "--kernel", kernel)
    freeze("pick", *words, fix, "--keep-author", "-o", patch, expect=0)
    assert sorted(filter(None, (line[1:].strip() for line in changed_lines(patch)))) == [
        "#define MEM_TWO 2",
        '#include "../common/zstd_internal.h"',
        "EXPORT_SYMBOL_GPL(ZSTD_half);",
        "return ZSTD_maxCLevel() - 1;",
        "return ZSTD_maxCLevel();",
        "unsigned HIST_isError(size_t code) { return ERR_isError(code); }",
        "unsigned HIST_isError(size_t code) { return ZSTD_half(code); }",
        "unsigned ZSTD_half(unsigned n) { return n / MEM_TWO; }",
        "unsigned ZSTD_half(unsigned n);",
    ]
    assert checkpatch(patch.read_text()) == ""
    git(kernel, "am", patch)
    assert "MEM_TWO" in shim.read_text()
    assert git(kernel, "log", "-1", "--format=%(trailers:keyonly)").split() == [
        *("Signed-off-by", "Link", "Freeze-Pick", "Freeze-Version", "Freeze-Rules"),
        *("Freeze-Base", "Freeze-Base-Commit"),
    ]
    assert "> Cc: Some One" in git(kernel, "log", "-1", "--format=%b")
    freeze("review", *words, "--commit", "HEAD", expect=0)
