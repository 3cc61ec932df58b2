import shutil

import pytest

from freeze_tool.kbuild.toolchain import architectures, choose, find_arch
from freeze_tool.support.errors import FreezeError
from freeze_tool.support.files import shipped


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("ARCH", "CROSS_COMPILE", "LLVM"):
        monkeypatch.delenv(name, raising=False)


def variables(*names):
    return [" ".join(each.variables) for each in choose(names)]


def test_five_architectures_of_which_three_boot():
    boots = {name: arch.boot is not None for name, arch in architectures().items()}
    assert boots == {"x86_64": True, "i386": True, "arm": True, "arm64": False, "powerpc": False}


def test_the_default_is_this_machine_and_names_may_be_listed():
    assert variables() == ["ARCH=x86_64"]
    assert variables("i386,amd64", "x86_64") == ["ARCH=i386", "ARCH=x86_64"]


def test_the_environment_is_honoured(monkeypatch):
    monkeypatch.setenv("ARCH", "i386")
    assert variables() == ["ARCH=i386"]
    monkeypatch.delenv("ARCH")
    monkeypatch.setenv("CROSS_COMPILE", "/usr/bin/x86_64-linux-gnu-")
    assert variables() == ["ARCH=x86_64 CROSS_COMPILE=/usr/bin/x86_64-linux-gnu-"]
    with pytest.raises(FreezeError, match="does not compile for arm"):
        choose(["arm"])
    monkeypatch.delenv("CROSS_COMPILE")
    monkeypatch.setenv("LLVM", "1")
    assert variables() == ["ARCH=x86_64 LLVM=1"]
    assert choose()[0].label.startswith("clang 1")


def test_a_shell_word_in_the_environment_is_refused(monkeypatch):
    monkeypatch.setenv("CROSS_COMPILE", "my tools/arm-")
    with pytest.raises(FreezeError, match="cannot pass to a shell"):
        choose()


def test_a_missing_toolchain_is_named_with_its_package(monkeypatch, tmp_path):
    (tmp_path / "make").symlink_to(shutil.which("make"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FreezeError, match="aarch64-linux-gnu-gcc is not installed") as caught:
        choose(["arm64"])
    assert "gcc-aarch64-linux-gnu" in caught.value.hint


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("package =", "pakage =", "unknown key `pakage`"),
        ("memory = 256", 'memory = "256"', "mine.toml:{line}: `memory` has the wrong type"),
        ('source = "arm"\n', "", "source"),
        ("schema = 1", "schema = 2", "unknown schema 2"),
        ("[boot]", "[boot", "mine.toml:{line}: .*not valid TOML"),
        ("sources = ", "# ", "has no `sources`"),
    ],
)
def test_a_data_file_is_read_strictly(tmp_path, old, new, complaint):
    path, text = tmp_path / "mine.toml", shipped("rules/linux/arch/arm.toml").read_text()
    path.write_text(text)
    assert find_arch(str(path)).name == "mine"
    path.write_text(text.replace(old, new))
    line = text[: text.index(old)].count("\n") + 1
    with pytest.raises(FreezeError, match=complaint.format(line=line)):
        find_arch(str(path))


def test_a_data_file_may_name_the_decompressor_by_its_object(tmp_path):
    path, text = tmp_path / "mine.toml", shipped("rules/linux/arch/arm.toml").read_text()
    stub = "arch/arm/boot/compressed/decompress"
    path.write_text(text.replace(f'sources = ["{stub}.c"]', f'object = "{stub}.o"'))
    preboot = find_arch(str(path)).preboot
    assert (preboot.sources, preboot.candidates) == ((), (f"{stub}.c",))
