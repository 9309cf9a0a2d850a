"""Units of length, under the names that files and viewers give them."""

import math
from collections.abc import Sequence

MICROMETRE, METRE = "um", "m"

_PREFIXES = {
    **{"yocto": -24, "zepto": -21, "atto": -18, "femto": -15, "pico": -12, "nano": -9},
    **{"micro": -6, "milli": -3, "centi": -2, "deci": -1, "": 0, "hecto": 2, "kilo": 3},
    **{"mega": 6, "giga": 9, "tera": 12, "peta": 15, "exa": 18, "zetta": 21, "yotta": 24},
}
_MICROMETRES = {
    **{
        f"{prefix}{metre}": 10.0 ** (power + 6)
        for prefix, power in _PREFIXES.items()
        for metre in ("meter", "metre")
    },
    # ImageJ escapes the letters that ASCII lacks.
    **dict.fromkeys(["um", "μm", "\\u00b5m", "micron", "microns"], 1.0),
    **dict.fromkeys(["å", "\\u00c5", "angstrom"], 1e-4),
    **{"fm": 1e-9, "pm": 1e-6, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "dm": 1e5, "m": 1e6, "km": 1e9},
    **{"in": 25_400.0, "inch": 25_400.0, "ft": 304_800.0, "foot": 304_800.0},
    **{"yard": 914_400.0, "mile": 1_609_344e3, "parsec": 3.085677581e22},
}

Length = tuple[float, str]  # a number, and the name of its unit


def micrometres_in(unit: str) -> float | None:
    return _MICROMETRES.get(unit.casefold())


def in_one_unit(lengths: Sequence[Length]) -> tuple[tuple[float, ...] | None, str | None]:
    """The lengths in micrometres, or as they are with no unit. None if they do not compare."""
    factors = [micrometres_in(unit) for _, unit in lengths]
    known = all(factors)
    if not known and len({unit.casefold() for _, unit in lengths}) > 1:
        return None, None
    values = [value * (factor or 1) for (value, _), factor in zip(lengths, factors, strict=True)]
    return tuple(values), MICROMETRE if known else None


def as_spacing(lengths: Sequence[Length]) -> tuple[tuple[float, ...] | None, str | None]:
    """An image's `spacing` and `unit`, given its steps. Both are None if those make no sense."""
    steps, unit = in_one_unit(lengths)
    # A stack taken downwards has a negative step.
    if steps is None or not all(0 < abs(step) < math.inf for step in steps):
        return None, None
    # Rounded, because TIFF stores fractions that only come close.
    return tuple(float(f"{abs(step):.7g}") for step in steps), unit
