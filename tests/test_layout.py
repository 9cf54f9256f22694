import ast

import pytest
from support import ROOT

MAY_IMPORT = {
    "problem": set(),
    "analytic": {"problem"},
    "models": {"problem"},
    "compare": {"problem", "analytic", "models"},
    "studies": {"problem", "analytic", "models", "compare"},
    "cli": {"problem", "analytic", "models", "compare", "studies"},
}


def imports(package):
    """Every imported name as a list of its parts; ours start with "conjugacy"."""
    for path in (ROOT / package).rglob("*.py"):
        home = ["conjugacy", *path.relative_to(ROOT).parts]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = home[: -node.level] if node.level else []
                base += node.module.split(".") if node.module else []
                yield from ([*base, alias.name] for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    ours = {name[1] for name in imports(package) if name[0] == "conjugacy"}
    assert package in ours
    assert ours - {package} <= MAY_IMPORT[package]


@pytest.mark.parametrize("package", ["problem", "analytic"])
def test_the_exact_side_knows_no_sampler(package):
    assert not {name[0] for name in imports(package)} & {"pymc", "pytensor", "nutpie"}


def test_studies_use_the_public_interface_alone():
    names = [name for name in imports("studies") if name[0] == "conjugacy" and name[1] != "studies"]
    assert names
    for _, package, *rest in names:
        assert not rest or rest[0] in __import__(f"conjugacy.{package}", fromlist=["_"]).__all__
