"""Imports only go down the layers, and optional libraries are imported only when used."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "sksmg"
LAYERS = {
    "graphs": 0,
    "nn": 1,
    "datasets": 1,
    "training": 2,
    "explain": 2,
    "estimators": 3,
    "plot": 3,
}
LAZY = {"rdkit", "networkx", "matplotlib", "dask", "distributed", "torch_geometric"}


def imported(source, package):
    """The full name of all that a module imports, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def is_allowed(folder, name):
    library, _, rest = name.partition(".")
    if library != "sksmg":
        return library != "skorch" or folder == "training"
    # The package's top level imports everything, so it stands above all layers.
    other = rest.partition(".")[0]
    return other == folder or (other in LAYERS and LAYERS[other] < LAYERS[folder])


def violations(source, package):
    return [
        name for name in imported(source, package) if not is_allowed(package.split(".")[1], name)
    ]


def test_every_module_has_a_layer():
    tops = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert tops == {*LAYERS, "__init__.py"}


def test_imports_go_down_and_only_training_imports_skorch():
    found = {}
    for path in PACKAGE.glob("*/**/*.py"):
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        if names := violations(path.read_text(encoding="utf-8"), package):
            found[str(path)] = names
    assert not found


def test_the_check_sees_each_kind_of_violation():
    assert not violations("from sksmg.graphs import csr\nfrom . import step", "sksmg.nn")
    for source in (
        "from sksmg.training.net import Net",
        "import sksmg.datasets",
        "from sksmg import SMGClassifier",
        "from .. import explain",
        "def f():\n    import skorch",
    ):
        assert violations(source, "sksmg.nn")


def test_importing_the_package_leaves_the_slow_and_optional_libraries_alone():
    code = "import sys, sksmg, sksmg.datasets, sksmg.explain, sksmg.nn; print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, text=True, check=True
    )
    assert not LAZY & set(run.stdout.split())
