"""The variables of a formula: columns, arithmetic on them, and how each is to be read."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import reduce
from typing import Any

import numpy as np

from bfmodels.core.arithmetic import OPERATORS, evaluate, is_number
from bfmodels.core.arrays import Array
from bfmodels.core.errors import InputError, unknown_name
from bfmodels.data.labels import Factor, level_position

MOST_DEGREE = 20
_STEP = 1e-13

_ELEMENTWISE = """abs exp expm1 log log2 log10 log1p sqrt cbrt square sign floor ceil round
    sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh"""
_SUMMARIES = ("sum", "mean", "median", "std", "min", "max")
_NOT_SMOOTH = {"abs", "sign", "floor", "ceil", "round", "minimum", "maximum", "pmin", "pmax"}


def _of_real_part(summary: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A summary of the column is a constant to `log_slopes`."""
    return lambda x: summary(np.real(x))


def _standardised(x: Any) -> Any:
    return (x - np.mean(np.real(x))) / np.std(np.real(x))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _ELEMENTWISE.split()},
    **{name: _of_real_part(getattr(np, name)) for name in _SUMMARIES},
    "sd": _of_real_part(lambda x: np.std(x, ddof=1)),
    "center": lambda x: x - np.mean(np.real(x)),
    **dict.fromkeys(("scale", "standardize"), _standardised),
    "I": lambda x: x,
    **dict.fromkeys(("minimum", "pmin"), np.minimum),
    **dict.fromkeys(("maximum", "pmax"), np.maximum),
    "power": np.power,
}
_OF_TWO = ("minimum", "maximum", "pmin", "pmax", "power")
_FUNCTIONS |= {f"np.{name}": each for name, each in _FUNCTIONS.items() if hasattr(np, name)}
_CONSTANTS = {"np.pi": np.pi, "np.e": np.e}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_AS_FACTOR = ("C", "factor", "as.factor")
_TRUTHS = {"TRUE": True, "True": True, "FALSE": False, "False": False}


class Reading(Enum):
    AS_FOUND = auto()
    LABELS = auto()
    NUMBERS = auto()


@dataclass(frozen=True)
class Variable:
    """``C(dose)`` and ``I(dose)`` only say how to read the ``column``, and keep its ``name``.

    A ``degree`` makes it that many polynomial columns, which are orthogonal unless ``is_raw``.
    """

    name: str
    column: str | None
    reading: Reading
    tree: ast.expr = field(compare=False)
    degree: int = 0
    is_raw: bool = False

    @classmethod
    def of_column(cls, name: str, reading: Reading = Reading.AS_FOUND) -> Variable:
        return cls(name, name, reading, ast.Name(name))

    @classmethod
    def of(cls, node: ast.expr) -> Variable:
        name, function = ast.unparse(node), function_of(node)
        if isinstance(node, ast.Name):
            return cls.of_column(name)
        if isinstance(node, ast.Call) and function == "poly":
            return _polynomial(node)
        reading = Reading.LABELS if function in _AS_FACTOR else Reading.AS_FOUND
        if isinstance(node, ast.Call) and function in (*_AS_FACTOR, "I"):
            if len(node.args) != 1 or node.keywords:
                raise InputError(
                    f"{function}() takes one argument, not {name!r}. The priors treat all levels "
                    "alike, so there are no contrasts to choose."
                )
            node = node.args[0]
            if isinstance(node, ast.Name):
                return cls.of_column(node.id, Reading.NUMBERS if function == "I" else reading)
        sources(node)
        return cls(name, None, reading, node)


def function_of(node: ast.expr) -> str | None:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else None


def _polynomial(call: ast.Call) -> Variable:
    options = dict(zip(("x", "degree"), call.args, strict=False))
    options |= {str(each.arg): each.value for each in call.keywords}
    degree = getattr(options.pop("degree", ast.Constant(1)), "value", None)
    is_raw = _TRUTHS.get(ast.unparse(options.pop("raw", ast.Constant(False))))
    is_read = list(options) == ["x"] and len(call.args) <= 2 and is_raw is not None
    if not (is_read and type(degree) is int and 1 <= degree <= MOST_DEGREE):
        raise InputError(
            f"Cannot read {ast.unparse(call)!r}. Write poly(x, 2) or poly(x, 2, raw=True), with "
            f"a degree from 1 to {MOST_DEGREE}."
        )
    sources(options["x"])
    return Variable(ast.unparse(call), None, Reading.NUMBERS, options["x"], degree, bool(is_raw))


def _label_test(node: ast.AST) -> tuple[str, str] | None:
    """The column and the label of ``g == 'a'`` or ``g != 'a'``."""
    if isinstance(node, ast.Compare) and [type(x) for x in node.ops] in ([ast.Eq], [ast.NotEq]):
        for column, label in ((node.left, *node.comparators), (*node.comparators, node.left)):
            if isinstance(column, ast.Name) and isinstance(getattr(label, "value", None), str):
                return column.id, label.value  # type: ignore[attr-defined]
    return None


def sources(node: ast.AST) -> list[tuple[str, Reading]]:
    """The columns that arithmetic reads, and as what. Whatever it may not hold is refused."""
    children: list[Any]
    if test := _label_test(node):
        return [(test[0], Reading.LABELS)]
    if isinstance(node, ast.Name):
        return [] if node.id in _CONSTANTS else [(node.id, Reading.NUMBERS)]
    if isinstance(node, ast.Constant) and is_number(node.value):
        return []
    if isinstance(node, ast.Call):
        children = _arguments(node)
    elif isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        children = [node.left, node.right]
    elif isinstance(node, ast.UnaryOp) and type(node.op) in (*OPERATORS, ast.Not):
        children = [node.operand]
    elif isinstance(node, ast.Compare) and all(type(x) in _COMPARISONS for x in node.ops):
        children = [node.left, *node.comparators]
    elif isinstance(node, ast.BoolOp):
        children = node.values
    else:
        raise InputError(
            f"{ast.unparse(node)!r:.80} is not part of the arithmetic of a formula. Add it to the "
            "data as a column."
        )
    return [each for child in children for each in sources(child)]


def _arguments(call: ast.Call) -> list[ast.expr]:
    name = ast.unparse(call.func)
    if name not in _FUNCTIONS or not isinstance(call.func, ast.Name):
        error = unknown_name("function", name, (x for x in _FUNCTIONS if "." not in x))
        raise InputError(f"{error} For any other, add the result to the data as a column.")
    count = 2 if name.removeprefix("np.") in _OF_TWO else 1
    if call.keywords or len(call.args) != count:
        wanted = "one argument" if count == 1 else "two arguments"
        raise InputError(f"{name} takes {wanted}, in {ast.unparse(call)!r}.")
    return call.args


def is_truth(node: ast.expr) -> bool:
    return isinstance(node, ast.Compare | ast.BoolOp) or isinstance(
        getattr(node, "op", None), ast.Not
    )


def computed(variable: Variable, columns: Mapping[tuple[str, Reading], Any], rows: int) -> Array:
    """Its numbers, from columns with no missing value. True is 1."""
    values = np.broadcast_to(_evaluated(variable, columns), rows)
    if not np.isfinite(values).all():
        raise InputError(
            f"{variable.name} is not finite in {np.sum(~np.isfinite(values)):,} rows. Correct or "
            "remove them."
        )
    return _powers(variable, values) if variable.degree else values.copy()


def operand_sizes(variable: Variable, columns: Mapping[tuple[str, Reading], Any]) -> Array | float:
    """The sum of ``|x df/dx|`` over the columns that floats may have rounded: how far their rounding moves it.

    The difference is between two steps aside, since a floor or a comparison may jump at the value itself.
    """
    total: Array | float = 0.0
    for source, x in columns.items():
        if not isinstance(x, Factor) and np.any(x % 1):
            near, far = (
                _evaluated(variable, {**columns, source: x * (1 - n * _STEP)}) for n in (1, 2)
            )
            total = total + np.nan_to_num(np.abs(far - near), posinf=0) / _STEP
    return total


@np.errstate(all="ignore")
def _evaluated(variable: Variable, columns: Mapping[tuple[str, Reading], Any]) -> Array:
    def value(node: ast.expr) -> Array:
        return np.asarray(evaluate(node, _FUNCTIONS, leaf), dtype=float)

    def leaf(node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return np.float64(_CONSTANTS.get(node.id, 0)) + columns.get(
                (node.id, Reading.NUMBERS), 0
            )
        return np.float64(node.value) if isinstance(node, ast.Constant) else 1.0 * truth(node)  # type: ignore[arg-type]

    def truth(node: Any) -> Array:
        if test := _label_test(node):
            labels: Factor = columns[test[0], Reading.LABELS]
            position = level_position(labels, test[1], f"label of {test[0]!r}:")
            return _COMPARISONS[type(node.ops[0])](labels.codes, position)
        if isinstance(node, ast.Compare):
            sides = [value(each) for each in (node.left, *node.comparators)]
            links = zip(node.ops, sides, sides[1:], strict=False)
            holds = reduce(np.logical_and, (_COMPARISONS[type(op)](a, b) for op, a, b in links))
            return np.where(reduce(np.logical_or, map(np.isnan, sides)), np.nan, holds)
        if isinstance(node, ast.BoolOp):
            join = np.minimum if isinstance(node.op, ast.And) else np.maximum
            return reduce(join, (np.abs(np.sign(value(each))) for each in node.values))
        return 1 - np.abs(np.sign(value(node.operand)))

    return value(variable.tree)


@np.errstate(all="ignore")
def log_slopes(variable: Variable, column: Array) -> Array | None:
    """Of arithmetic on one column, the log size of its derivative in each row; None unless it is smooth
    and monotone there. A complex step gives every digit (Squire and Trapp 1998)."""
    nodes, step = list(ast.walk(variable.tree)), 1e-30 * np.abs(column).max()
    called = {
        str(function_of(each)).removeprefix("np.") for each in nodes if isinstance(each, ast.Call)
    }
    if called & _NOT_SMOOTH or any(is_truth(x) for x in nodes if isinstance(x, ast.expr)):
        return None

    def leaf(node: Any) -> Any:
        is_name = isinstance(node, ast.Name)
        return _CONSTANTS.get(node.id, column + 1j * step) if is_name else np.float64(node.value)

    roots = dict.fromkeys(
        ("cbrt", "np.cbrt"), lambda x: np.sign(x.real) * (np.sign(x.real) * x) ** (1 / 3)
    )
    try:
        found = np.broadcast_to(evaluate(variable.tree, _FUNCTIONS | roots, leaf), column.shape)
        slopes = np.imag(found) / step
    except TypeError:  # as of a remainder, which complex numbers do not have
        return None
    # At the foot of a root the step itself shows in the value, and the derivative is infinite.
    is_finite = np.all(np.abs(found.imag) < 1e-18 * np.ptp(found.real))
    return (
        np.log(np.abs(slopes)) if is_finite and abs(np.sign(slopes).sum()) == len(column) else None
    )


def _powers(variable: Variable, x: Array) -> Array:
    """Orthogonal ones have sd 1. Each is built on the last, which keeps digits that powers lose."""
    if (count := len(np.unique(x))) <= variable.degree:
        raise InputError(f"{variable.name} needs more than its {count} different values.")
    if variable.is_raw:
        with np.errstate(over="ignore"):
            return x[:, None] ** np.arange(1, variable.degree + 1)
    basis = np.ones((len(x), variable.degree + 1))
    centred = (x - x.mean()) / np.ptp(x)
    for degree in range(1, variable.degree + 1):
        column, lower = centred * basis[:, degree - 1], basis[:, :degree]
        for _ in range(2):
            column -= lower @ (column @ lower) / len(x)
        basis[:, degree] = column / column.std()
    return basis[:, 1:]
