"""Applies a bitmask to logits on a CUDA device. It only writes, and only the forbidden logits."""

import torch
import triton
import triton.language as tl

_BLOCK = 4096


@triton.jit  # type: ignore[untyped-decorator]
def _forbid(  # type: ignore[no-untyped-def]
    logits, row_stride, column_stride, width, bitmask, mask_stride, words, BLOCK: tl.constexpr
):
    row = tl.program_id(0).to(tl.int64)
    tokens = tl.program_id(1).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    word = tokens >> 5
    bits = tl.load(bitmask + row * mask_stride + word, mask=word < words, other=0)
    forbidden = ((bits >> (tokens & 31).to(tl.int32)) & 1) == 0
    targets = logits + row * row_stride + tokens * column_stride
    tl.store(targets, float("-inf"), mask=forbidden & (tokens < width))


def apply_on_cuda(logits: torch.Tensor, bitmask: torch.Tensor) -> None:
    """Both are 2-D and on one device. Logits past the end of the bitmask are forbidden."""
    rows, width = logits.shape
    if not rows or not width:
        return
    bitmask = bitmask.contiguous()
    with torch.cuda.device(logits.get_device()):  # Triton launches on the current device
        _forbid[rows, triton.cdiv(width, _BLOCK)](
            logits, *logits.stride(), width, bitmask, bitmask.stride(0), bitmask.shape[1], _BLOCK
        )
