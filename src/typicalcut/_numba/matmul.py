"""The product of small float32 matrices, for use inside kernels.

Six rows of the result are summed in registers at once, across as many columns as the processor
has registers for. Each sum adds its terms in order, so the blocking does not change the result.

References
----------
Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication", ACM TOMS, 2008.
"""

from itertools import product
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from typicalcut._numba.cache import kernel
from typicalcut._numba.simd import LANES, VECTOR, fused, greater, splat

ROWS = 6  # With a vector's operands, these fill the sixteen half-width registers of AVX2.


@intrinsic
def multiply(
    _: Any,
    size: Any,
    left: Any,
    left_walk: Any,
    right: Any,
    right_at: Any,
    base: Any,
    base_walk: Any,
    floor: Any,
    out: Any,
    out_at: Any,
) -> Any:
    """`out = max(base + left @ right, floor)`, where `size` is (rows, terms, columns).

    The columns are a multiple of LANES, and the rows of `right` and `out` follow each other.
    A walk is the first position and the step to the next row; for `left`, also to the next term.
    """
    whole = types.intp
    pair, triple = types.UniTuple(whole, 2), types.UniTuple(whole, 3)
    kinds = triple, left, triple, right, whole, base, pair, types.float32, out, whole
    return types.void(*kinds), _generate


def _generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
    number = context.get_value_type(types.intp)
    (rows, terms, columns), (left_at, left_row, left_term), (base_at, base_row) = (
        cgutils.unpack_tuple(builder, values[at]) for at in (0, 2, 6)
    )
    left, right, base, out = (
        builder.gep(
            context.make_array(signature.args[at])(context, builder, values[at]).data, [first]
        )
        for at, first in ((1, left_at), (3, values[4]), (5, base_at), (8, values[9]))
    )
    floor, last = splat(builder, values[7]), builder.sub(rows, number(1))

    def vector(start: Any, row: Any, step: Any, column: Any) -> Any:
        address = builder.gep(start, [builder.add(builder.mul(row, step), column)])
        return builder.bitcast(address, VECTOR.as_pointer())

    def block(top: Any, first: Any, width: int) -> None:
        # Past the last row, that row is simply worked out again.
        wanted = [builder.add(top, number(below)) for below in range(ROWS)]
        lines = [builder.select(builder.icmp_signed("<", n, last), n, last) for n in wanted]
        panel = [builder.add(first, number(LANES * across)) for across in range(width)]
        sums = {
            (line, column): cgutils.alloca_once_value(
                builder, builder.load(vector(base, line, base_row, column), align=4)
            )
            for line, column in product(lines, panel)
        }
        starts = [builder.gep(left, [builder.mul(line, left_row)]) for line in lines]
        with cgutils.for_range(builder, terms) as term:
            shared = [builder.load(vector(right, term.index, columns, x), align=4) for x in panel]
            along = builder.mul(term.index, left_term)
            for line, start in zip(lines, starts, strict=True):
                factor = splat(builder, builder.load(builder.gep(start, [along])))
                for column, lanes in zip(panel, shared, strict=True):
                    held = sums[line, column]
                    builder.store(fused(builder, factor, lanes, builder.load(held)), held)
        for (line, column), held in sums.items():
            found = greater(builder, builder.load(held), floor)
            builder.store(found, vector(out, line, columns, column), align=4)

    done = number(0)
    for width in (2, 1) if "+avx512f" in context.codegen().magic_tuple()[2] else (1,):
        step = number(width * LANES)
        stop = builder.sub(columns, builder.urem(columns, step))
        with (
            cgutils.for_range_slice(builder, done, stop, step) as (column, _),
            cgutils.for_range_slice(builder, number(0), rows, number(ROWS)) as (row, _),
        ):
            block(row, column, width)
        done = stop


@kernel
def affine(
    left: np.ndarray,
    turned: bool,
    right: np.ndarray,
    bias: np.ndarray,
    floor: float,
    out: np.ndarray,
) -> None:
    """`out = max(left @ right + bias, floor)`, with `left` transposed if `turned`."""
    walk = (0, 1, left.shape[1]) if turned else (0, left.shape[1], 1)
    multiply((len(out), len(right), len(bias)), left, walk, right, 0, bias, (0, 0), floor, out, 0)
