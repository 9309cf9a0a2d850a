"""The names of what is summed over each region and border, and of the edge features.

Each class is one SIMD vector's worth. Model files name the features, so they may move.
"""

from enum import IntEnum, auto

from typicalcut._numba.simd import LANES


class Columns(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class Region(Columns):
    """Sums over a region's pixels. The last four are filled in from its borders."""

    SIZE = auto()
    ON_FRAME = auto()
    Z = auto()
    Y = auto()
    X = auto()
    Z_SQUARED = auto()
    Y_SQUARED = auto()
    X_SQUARED = auto()
    BOUNDARY = auto()
    BOUNDARY_2 = auto()
    BOUNDARY_6 = auto()
    OBJECT = auto()
    PERIMETER = auto()
    RIM_STRENGTH = auto()
    NEIGHBOURS = auto()
    COLOR_SPREAD = auto()


class Border(Columns):
    """Sums over the pairs of pixels along a border, followed by a histogram of BOUNDARY_2."""

    LENGTH = auto()
    LIKENESS = auto()
    BOUNDARY = auto()
    BOUNDARY_2 = auto()
    BOUNDARY_6 = auto()
    OBJECT = auto()
    BOUNDARY_2_SQUARED = auto()
    ACROSS_FIRST_AXIS = auto()


class Side(Columns):
    """Features of one region of a pair: its `Region` means, with those of place replaced."""

    SIZE = auto()
    ON_FRAME = auto()
    SHARE_OF_PERIMETER = auto()
    PERCENT_OF_IMAGE = auto()
    SHARE_OF_OTHER_BORDERS = auto()
    VARIANCE_Z = auto()
    VARIANCE_Y = auto()
    VARIANCE_X = auto()
    BOUNDARY = auto()
    BOUNDARY_2 = auto()
    BOUNDARY_6 = auto()
    OBJECT = auto()
    PERIMETER = auto()
    STRENGTH_OF_OTHER_BORDERS = auto()
    NEIGHBOURS = auto()
    COLOR_SPREAD = auto()


class Pair(Columns):
    """Features that compare two regions. Distances are squared."""

    HISTOGRAM_DISTANCE_0 = auto()
    HISTOGRAM_DISTANCE_1 = auto()
    HISTOGRAM_DISTANCE_2 = auto()
    TEXTURE_DISTANCE_0 = auto()
    TEXTURE_DISTANCE_1 = auto()
    CONTEXT_DISTANCE = auto()
    SEPARATION_Z = auto()
    SEPARATION_Y = auto()
    SEPARATION_X = auto()
    COLOR_DISTANCE = auto()
    COLOR_DISTANCE_IN_SPREADS = auto()
    BORDER_WEAKNESS = auto()
    OBJECT_GAP = auto()
    SMALLER_BACKGROUND = auto()
    LARGER_BACKGROUND = auto()
    CONTACT = auto()


BINS = LANES - len(Border)
MOST_COLORS, MOST_HISTOGRAMS = LANES // 2, 3

# Where each part of a region's row starts. COLORS has the channels, and then their squares.
COLORS, HISTOGRAMS = LANES, 2 * LANES
PLAIN_REGION = HISTOGRAMS + MOST_HISTOGRAMS * LANES
# A model that uses the U-Net's hidden layers has these too. Its borders sum the context.
TEXTURE, CONTEXT, HIDDEN_REGION = PLAIN_REGION, PLAIN_REGION + 2 * LANES, PLAIN_REGION + 3 * LANES
PLAIN_BORDER, HIDDEN_BORDER = LANES, 2 * LANES


def named(prefix: str, columns: type[IntEnum]) -> list[str]:
    return [f"{prefix}.{column.name.lower()}" for column in columns]


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}_{number}" for number in range(count)]


_BLOCKS = [
    named("log.smaller", Side),
    named("log.larger", Side),
    named("log.border", Border) + numbered("log.border.bin", BINS),
    named("log.pair", Pair),
    numbered("log.gap.mean", MOST_COLORS) + numbered("log.gap.deviation", MOST_COLORS),
    ["zero", *named("border", Border)[1:], *numbered("border.bin", BINS)],
    numbered("gap.texture", 2 * LANES),
    numbered("gap.context", LANES),
    numbered("border.context", LANES),
]
# Where each of those starts in a row of features.
(
    SMALLER,
    LARGER,
    LOG_BORDER,
    PAIR,
    COLOR_GAPS,
    BORDER,
    TEXTURE_GAPS,
    CONTEXT_GAPS,
    BORDER_CONTEXT,
) = (sum(map(len, _BLOCKS[:at])) for at in range(len(_BLOCKS)))
_NAMES = [name for block in _BLOCKS for name in block]
PLAIN_FEATURES, HIDDEN_FEATURES = tuple(_NAMES[:TEXTURE_GAPS]), tuple(_NAMES[TEXTURE_GAPS:])
HIDDEN_DISTANCES = tuple(named("log.pair", Pair)[Pair.TEXTURE_DISTANCE_0 : Pair.SEPARATION_Z])
