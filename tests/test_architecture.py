"""Rules about the source that import-linter's layers do not hold."""

import ast
from graphlib import TopologicalSorter

from bfmodels.core.methods import Method
from bfmodels.estimators.routes.table import ROUTES
from bfmodels.hypotheses.glm.families import FAMILIES
from tests.support.helpers import ROOT

TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_text())
    for path in (ROOT / "bfmodels").rglob("*.py")
}


def imports_of(tree):
    """Those inside functions and for type checking too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{each.name}" for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


def test_no_files_import_each_other_in_a_circle():
    graph = {name: set(imports_of(tree)) & TREES.keys() for name, tree in TREES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(TREES)


def strings_in(tree):
    """Except the defaults in signatures, which are there for users to read."""
    defaults = {
        each
        for node in ast.walk(tree)
        if isinstance(node, ast.arguments)
        for each in node.defaults + node.kw_defaults
    }
    return {x.value for x in ast.walk(tree) if isinstance(x, ast.Constant) and x not in defaults}


def files_naming(names):
    names = set(names)
    return {name for name, tree in TREES.items() if strings_in(tree) & names}


def test_routes_are_named_in_their_tables_alone():
    # These are also a join of xarray's, a choice of pseudo-priors and a public function.
    names = {*(route.name for route in ROUTES), *Method} - {"exact", "auto", "product_space"}
    assert files_naming(names) == {"bfmodels.core.methods", "bfmodels.estimators.routes.table"}


def test_families_are_named_in_their_table_alone():
    # These name PyMC's distributions and a table's sampling plans, in tables of their own.
    others = {"bfmodels.backend.density.conjugate", "bfmodels.default_tests.counts.contingency"}
    # Two others are also Greek letters, which name parameters.
    naming = files_naming({each.name for each in FAMILIES} - {"beta", "gamma"})
    assert naming - others == {"bfmodels.hypotheses.glm.families"}
