"""The names of the routes to an evidence. No other code spells them."""

from enum import StrEnum


class Method(StrEnum):
    """Results hold the plain text of these."""

    AUTO = "auto"
    EXACT = "exact"
    QUADRATURE = "quadrature"
    BRIDGE = "bridge"
    IMPORTANCE = "importance"
    RECIPROCAL = "reciprocal"
    GLOBAL = "global"
    SAVAGE_DICKEY = "savage_dickey"
    PRODUCT_SPACE = "product_space"
    PRIOR_DRAWS = "prior draws"
    GIVEN = "given"


IN_PROSE: dict[str, str] = {
    Method.EXACT: "a closed form",
    Method.QUADRATURE: "numerical integration",
    Method.BRIDGE: "bridge sampling",
    Method.IMPORTANCE: "importance sampling",
    Method.RECIPROCAL: "Gelfand-Dey sampling",
    Method.GLOBAL: "importance sampling after a global search",
    Method.SAVAGE_DICKEY: "the Savage-Dickey density ratio",
    Method.PRODUCT_SPACE: "product-space sampling",
    Method.PRIOR_DRAWS: "counting draws of the prior",
    Method.GIVEN: "taking the figures of another tool",
}
