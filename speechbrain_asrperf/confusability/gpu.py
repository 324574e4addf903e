"""The Triton kernel: one spoken word for each program, and one heard word for each thread.

The recurrence is the CPU kernel's. A column of the spoken word's states stays in registers, so the
kernel is compiled for each length of spoken word.
"""

import torch
import triton
import triton.language as tl

from speechbrain_asrperf.acoustics.phone_model import PhoneModel
from speechbrain_asrperf.confusability import kernel, layout
from speechbrain_asrperf.confusability.chains import Chains

BLOCK = 128
MOST_ROWS = 60
"""The states of the longest spoken word whose column fits in a thread's registers."""
_MOST_HEARD_BLOCKS = 65_535  # CUDA's limit on a grid's second axis.
_START = tl.constexpr(kernel.WHOLE_START)
_LEAST = tl.constexpr(kernel.LEAST)
_LOG_START = tl.constexpr(kernel.LOG_START)


class Heard:
    """Heard words on a device, by length and then by spelling, so that a warp's loads agree."""

    def __init__(self, model: PhoneModel, chains: Chains) -> None:
        order = torch.arange(len(chains.lengths), device=chains.states.device)
        for key in (*chains.states[:, : 3 * model.topology.states].T.flip(0), chains.lengths):
            order = order[key[order].argsort(stable=True)]
        skips, self.offsets = layout.folded_arcs(chains)
        chains, skips = chains[order], skips[order]
        self.states, self.skips = chains.states.T.int().contiguous(), skips.T.contiguous()
        self.lengths, self.columns = chains.lengths.int(), order
        self.weights, self.ctc = layout.loop_weights(model).contiguous(), model.blank is not None

    def solve(self, spoken: Chains, out: torch.Tensor) -> None:
        """Write log ξ into `out`: −∞ below the kernel's range, and NaN where it has no answer."""
        states, (skips, offsets) = spoken.states.contiguous(), layout.folded_arcs(spoken)
        heard = self.states, self.skips, self.lengths, self.offsets, self.columns, len(self.lengths)
        blocks = triton.cdiv(len(self.lengths), BLOCK)
        for rows in spoken.lengths.unique().tolist():
            group = (spoken.lengths == rows).nonzero()[:, 0].contiguous()
            if rows > MOST_ROWS or blocks > _MOST_HEARD_BLOCKS:
                out[group] = torch.nan
                continue
            words = group, states, skips.contiguous(), offsets, states.shape[1]
            with torch.cuda.device_of(out):
                solve_pairs[len(group), blocks](
                    self.weights, len(self.weights), *words, *heard, out, rows, self.ctc, BLOCK
                )


@triton.jit(do_not_specialize=["size", "width", "count"])
def solve_pairs(
    p_weights: tl.tensor,
    size: int,
    p_group: tl.tensor,
    p_states: tl.tensor,
    p_skips: tl.tensor,
    p_offsets: tl.tensor,
    width: int,
    p_heard_states: tl.tensor,
    p_heard_skips: tl.tensor,
    p_heard_lengths: tl.tensor,
    p_heard_offsets: tl.tensor,
    p_columns: tl.tensor,
    count: int,
    p_out: tl.tensor,
    ROWS: tl.constexpr,
    CTC: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    word = tl.load(p_group + tl.program_id(0))
    b_heard = tl.program_id(1).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    b_real = b_heard < count
    b_lengths = tl.load(p_heard_lengths + b_heard, b_real, 0)
    b_zero = tl.zeros([BLOCK], tl.float64)
    # Triton cannot compile annotations on these.
    column = ()  # type: tuple
    before = ()  # type: tuple
    starts = ()  # type: tuple
    for row in tl.static_range(ROWS):
        column += (b_zero,)
        before += (b_zero,)
        starts += ((tl.load(p_states + word * width + row) * size).to(tl.int32),)

    b_total, b_corner, b_at = b_zero, tl.full([BLOCK], _START, tl.float64), b_heard
    depth, longest = 0, tl.max(b_lengths)
    while depth < longest:
        b_state = tl.load(p_heard_states + b_at, b_real, 0)
        b_skip = tl.load(p_heard_skips + b_at, b_real, 0.0) if CTC else b_zero
        b_two_above, b_above, b_value, new = b_zero, b_corner, b_zero, ()
        for row in tl.static_range(ROWS):
            b_left, b_inflow = column[row], b_above
            if CTC:
                b_left += b_skip * before[row]
                b_inflow += tl.load(p_skips + word * width + row) * b_two_above
            b_value = tl.load(p_weights + starts[row] + b_state) * (b_left + b_inflow)
            b_two_above, b_above = b_above, b_left + b_value
            new += (b_value,)  # type: ignore[assignment]
        before, column, depth = column, new, depth + 1
        b_total = tl.where(b_lengths == depth, b_value, b_total)
        b_corner, b_at = b_zero, b_at + count

    b_least = tl.full([BLOCK], _LEAST, tl.float64)
    b_log = tl.log(tl.maximum(b_total, b_least)) - tl.full([BLOCK], _LOG_START, tl.float64)
    b_columns = tl.load(p_columns + b_heard, b_real, 0)
    b_log += tl.load(p_offsets + word) + tl.load(p_heard_offsets + b_columns)
    b_log = tl.where(b_total < b_least, -float("inf"), b_log)
    b_log = tl.where(b_total < float("inf"), b_log, float("nan"))
    tl.store(p_out + word * count + b_columns, b_log, b_real)
