import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

MODULES = Path(__file__).resolve().parents[3] / "plugins" / "modules"
MAIN = """
import sys, importer
importer.BYTECODE_DIRECTORY = sys.argv[1]
importer.install_source_importer()
import package.child
print(package.child.VALUE)
package.child.raise_error()
"""
CHILD = "VALUE = {}\ndef raise_error():\n    raise ValueError('line three')\n"


@pytest.fixture
def run_archive(tmp_path):
    """Return a function that runs a zipapp whose module has `value`, and returns the value that it prints."""

    def run_with_value(value):
        with zipfile.ZipFile(tmp_path / "app.pyz", "w") as archive:
            archive.write(MODULES.parent / "module_utils/_zip_imports.py", "importer.py")
            archive.writestr("__main__.py", MAIN)
            archive.writestr("package/__init__.py", "")
            archive.writestr("package/child.py", CHILD.format(value))
        command = [sys.executable, "-IS", tmp_path / "app.pyz", tmp_path / "cache"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert 'package/child.py", line 3, in raise_error' in result.stderr
        return int(result.stdout)

    return run_with_value


def test_importer_writes_nothing_without_cache_directory(run_archive, tmp_path):
    assert run_archive(1) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["app.pyz"]


def test_cached_bytecode_is_used_until_source_changes(run_archive, tmp_path):
    (tmp_path / "cache").mkdir()
    assert run_archive(1) == 1
    (cache_file,) = tmp_path.glob("cache/package.child.*")
    inode = cache_file.stat().st_ino
    assert (run_archive(1), cache_file.stat().st_ino) == (1, inode)
    assert run_archive(2) == 2
    cache_file.write_bytes(cache_file.read_bytes()[:20])
    assert run_archive(2) == 2


def test_modules_install_source_importer_before_other_imports():
    first_imports = {
        match[1]
        for path in MODULES.glob("*.py")
        if (match := re.search(r"^from \.\.(\S+) import", path.read_text(), re.MULTILINE))
    }

    assert first_imports == {"module_utils._module"}
