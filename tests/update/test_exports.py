"""The exports between zstd's modules, in real kernels with a vendor's edits."""

from tests.support.importing import run_import
from tests.support.run import edit, slim_kernel

MAIN = "lib/zstd/zstd_common_module.c"


def test_the_export_for_a_call_under_an_option_stays(tmp_path):
    kernel = slim_kernel("6.12", tmp_path / "linux", under_git=False)
    export, last = "EXPORT_SYMBOL_GPL(ZSTD_countFrame);\n", "MODULE_LICENSE"
    call = "#ifdef CONFIG_DEBUG_FS\n    ZSTD_countFrame();\n#endif\n"
    for path, below, code in [
        ("common/zstd_common.c", "const char* ZSTD_versionS", "void ZSTD_countFrame(void) { }\n"),
        ("common/zstd_internal.h", "typedef enum { bt_raw", "void ZSTD_countFrame(void);\n"),
        ("zstd_common_module.c", last, export),
        ("decompress/zstd_decompress.c", "    dctx->processedCSize = 0;", call),
    ]:
        edit(kernel / "lib/zstd" / path, below, code + below)
    run_import(kernel, "--apply")
    assert export in (kernel / MAIN).read_text()


def test_a_call_that_the_standins_lack_adds_no_export(tmp_path):
    kernel = slim_kernel("mainline", tmp_path / "linux", under_git=False)
    for below, code in [
        ('#include "zstd_ldm.h"', "#include <linux/preempt.h>\n"),
        ("    {   const U32 cdictEnd", "    preempt_disable();\n    preempt_enable();\n"),
    ]:
        edit(kernel / "lib/zstd/compress/zstd_compress.c", below, code + below)
    run_import(kernel, "--apply", tag="v1.6.0")
    assert "ERR_getErrorString" not in (kernel / MAIN).read_text()
