import re

from common import ROOT


def test_folders_depend_one_way():
    order = re.search(r"set\(folders ([^)]*)\)", (ROOT / "src/CMakeLists.txt").read_text())[
        1
    ].split()
    assert set(order) == {path.name for path in (ROOT / "src").iterdir() if path.is_dir()}
    for position, folder in enumerate(order):
        for path in (ROOT / "src" / folder).iterdir():
            used = set(re.findall(r'#include "(\w+)/', path.read_text()))
            assert used <= {"tessera", *order[: position + 1]}, path


def test_public_headers_need_only_mpi_and_the_standard_library():
    for path in (ROOT / "include/tessera").iterdir():
        for header in re.findall(r'#include [<"](.*)[>"]', path.read_text()):
            assert re.fullmatch(r"\w+|mpi\.h|tessera/\w+\.hpp", header), path
