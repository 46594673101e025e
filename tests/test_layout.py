"""The source stays easy to find one's way in, and the map of it stays true."""

import ast
import re
from collections import Counter

import pytest
from support.builders import ROOT

from wattsweep.framework_traits import TRAITS
from wattsweep.frameworks import FRAMEWORKS

SOURCE = ROOT / "src" / "wattsweep"
TREES = {path: ast.parse(path.read_bytes()) for path in sorted(SOURCE.rglob("*.py"))}
PACKAGES = [path.parent for path in TREES if path.name == "__init__.py"]
ARCHITECTURE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")


def members(package):
    """Return the names of a package's modules and subpackages."""
    modules = {path.stem for path in package.glob("*.py") if not path.stem.startswith("__")}
    return modules | {other.name for other in PACKAGES if other.parent == package}


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: str(path.relative_to(SOURCE.parent)))
def test_a_package_is_small_and_its_docstring_lists_what_is_in_it(package):
    assert len(list(package.glob("*.py"))) <= 20
    listed = re.findall(r"`(\w+)`", ast.get_docstring(TREES[package / "__init__.py"]))
    assert members(package) - set(listed) == set()


def test_the_map_has_every_package_and_only_files_that_exist():
    mapped = re.findall(r"(?m)^ *(\w+)/ ", ARCHITECTURE)
    assert sorted(mapped) == sorted(package.name for package in PACKAGES if package != SOURCE)
    paths = re.findall(r"`([\w/]+/[\w.]*)`", ARCHITECTURE)
    paths = [path for path in paths if path != "tables/"]  # in a campaign's folder
    assert len(paths) > 40
    assert [
        path for path in paths if not ((SOURCE / path).exists() or (ROOT / path).exists())
    ] == []


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in tree.body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert len(counts) > 100
    assert [name for name, count in counts.items() if count > 1] == []


def test_a_frameworks_name_is_written_only_in_its_traits_and_its_own_modules():
    assert TRAITS.keys() == FRAMEWORKS.keys()
    places = {
        path.name
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in TRAITS
        if not (path.parent.name == "frameworks" and path.name.startswith(node.value))
    }
    assert places == {"framework_traits.py"}


def test_only_one_module_reaches_into_snakemake():
    rules = [ROOT / "Snakefile", *(ROOT / "workflow" / "rules").glob("*.smk")]
    reaching = re.compile(r"(?m)\bworkflow\.\w|^\s*(from|import) snakemake(?!\.utils )")
    texts = {path.name: path.read_text(encoding="utf-8") for path in (*rules, *TREES)}
    del texts["workflow.py"]  # which writes the Snakefile of `wattsweep init`
    assert [name for name in texts if reaching.search(texts[name])] == ["snakemake_internals.py"]
