"""Plain text as Markdown or LaTeX. All of it is escaped, so users' text stays text."""

import re
from collections.abc import Callable

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_FROM_SUPERSCRIPTS = str.maketrans(SUPERSCRIPTS, "0123456789-")
_FACTOR = r"\bBF(?P<index>[1+-]0|0[1+-]|incl)(?= =)"
_LATEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
    **{each: f"${each}$" for each in "<>|"},
    **{
        each: f"$\\{name}$"
        for each, name in zip(
            "≠≤≥±×÷∞αβγδεζηθικλμνξπρστυφχψω",
            [
                "neq",
                "leq",
                "geq",
                "pm",
                "times",
                "div",
                "infty",
                "alpha",
                "beta",
                "gamma",
                "delta",
                "epsilon",
                "zeta",
                "eta",
                "theta",
                "iota",
                "kappa",
                "lambda",
                "mu",
                "nu",
                "xi",
                "pi",
                "rho",
                "sigma",
                "tau",
                "upsilon",
                "phi",
                "chi",
                "psi",
                "omega",
            ],
            strict=True,
        )
    },
    "−": "$-$",
}


def _markdown(text: str) -> str:
    def written(match: re.Match[str]) -> str:
        return f"BF<sub>{match['index']}</sub>" if match["index"] else f"\\{match[0]}"

    return re.sub(rf"{_FACTOR}|[\\`*_\[\]<>|$#~&^@]|:(?=//)|(?<=www)\.", written, text)


def _latex(text: str) -> str:
    def written(match: re.Match[str]) -> str:
        if match["index"]:
            return rf"$\mathrm{{BF}}_{{\mathrm{{{match['index']}}}}}$"
        if match["power"]:
            return f"$^{{{match['power'].translate(_FROM_SUPERSCRIPTS)}}}$"
        return "$-$" if match[0] == "-" else _LATEX[match[0]]

    minus = r"(?<=[ (\[])-(?=[ \d])"
    escaped = "|".join(map(re.escape, _LATEX))
    # Two formulas side by side would make a double dollar sign.
    return re.sub(
        rf"{_FACTOR}|(?P<power>[{SUPERSCRIPTS}]+)|{minus}|{escaped}", written, text
    ).replace("$$", "${}$")


STYLES: dict[str, Callable[[str], str]] = {"text": str, "markdown": _markdown, "latex": _latex}
