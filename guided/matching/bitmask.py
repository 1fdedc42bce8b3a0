"""Bitmasks: making, checking and applying them. torch is used only if the caller brings it."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from guided.engine import jit
from guided.engine.logits import mask_logits
from guided.errors import UsageError
from guided.matching.arguments import checked_index

# The bits of minus infinity, as a signed integer.
_BLANKS = {"float16": -0x400, "bfloat16": -0x80, "float32": -0x80_0000, "float64": -1 << 52}
_NUMPY_KINDS = {np.dtype(name): name for name in ("float16", "float32", "float64")}

_last_tensor: tuple[Any, int, Any, Any] = (None, 0, None, None)


def new_bitmask(rows: int, vocabulary_size: int) -> NDArray[np.int32]:
    """A bitmask in which every token is allowed."""
    words = (checked_index(vocabulary_size, "the vocabulary's size") + 31) // 32
    return np.full((checked_index(rows, "the number of rows"), words), -1, np.int32)


def allow(words: NDArray[np.int32], token: int) -> None:
    words.view(np.uint32)[token >> 5] |= 1 << (token & 31)


def set_tokens(words: NDArray[np.int32]) -> list[int]:
    bits = np.unpackbits(words.astype("<i4").view(np.uint8), bitorder="little")
    tokens: list[int] = np.flatnonzero(bits.view(bool)).tolist()
    return tokens


def _is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_array(bitmask: Any) -> Any:
    """A numpy view of a CPU tensor; anything else as it is."""
    global _last_tensor
    if type(bitmask) is np.ndarray:
        return bitmask
    # Hosts pass one tensor at every step, and viewing it costs more than a mask does.
    tensor, address, shape, view = _last_tensor
    if bitmask is tensor and bitmask.data_ptr() == address and bitmask.shape == shape:
        return view
    if not _is_tensor(bitmask) or not bitmask.is_cpu or bitmask.is_floating_point():
        return bitmask
    view = bitmask.numpy()
    _last_tensor = (bitmask, bitmask.data_ptr(), bitmask.shape, view)
    return view


def checked_bitmask(bitmask: Any, words: int, *, writable: bool = True) -> NDArray[np.int32]:
    array = as_array(bitmask)
    if not isinstance(array, np.ndarray):
        fault = f"an int32 numpy array or CPU tensor, not {_describe(bitmask)}"
    elif array.dtype != np.int32 or array.ndim != 2:
        fault = f"int32 with shape (rows, words), not {array.dtype} with shape {array.shape}"
    elif array.shape[1] < words:
        fault = f"at least {words} words wide for this vocabulary, not {array.shape[1]}"
    elif not (array.flags.c_contiguous and array.flags.aligned):
        fault = "contiguous, not strided"
    elif writable and not array.flags.writeable:
        fault = "writable, not read-only"
    else:
        return np.asarray(array)
    raise UsageError(
        f"the bitmask must be {fault}; make one with new_bitmask(rows, len(vocabulary))"
    )


def _describe(value: Any) -> str:
    return f"{value.dtype} on {value.device}" if _is_tensor(value) else type(value).__name__


def apply_bitmask(logits: Any, bitmask: Any) -> None:
    """Sets to minus infinity, in place, each logit whose token is not allowed or is past the
    bitmask's end. `logits` is numpy or torch, with a row for each of the bitmask's."""
    _apply(logits, bitmask, logits)


def masked_copy(logits: Any, bitmask: Any, empty_like: Callable[[Any], Any] | None = None) -> Any:
    """As `apply_bitmask`, for logits that must stay as they are. `empty_like` may supply the
    contiguous tensor to write to, on the CPU."""
    if not _is_tensor(logits):
        target = np.empty(np.shape(logits), getattr(logits, "dtype", None))
    elif logits.is_cpu:
        target = empty_like(logits) if empty_like else logits.new_empty(logits.shape)
    else:
        target = logits = logits.clone()
    _apply(logits, bitmask, target)
    return target


def _apply(logits: Any, bitmask: Any, target: Any) -> None:
    is_tensor = _is_tensor(logits)
    if not is_tensor and not isinstance(logits, np.ndarray):
        raise UsageError(f"logits must be a numpy array or a tensor, not {type(logits).__name__}")
    kind = str(logits.dtype).removeprefix("torch.") if is_tensor else _NUMPY_KINDS.get(logits.dtype)
    if kind not in _BLANKS or logits.ndim not in (1, 2):
        raise UsageError(
            "logits must be floats with shape (rows, tokens) or (tokens,), "
            f"not {logits.dtype} with shape {tuple(logits.shape)}"
        )
    on_device = is_tensor and not logits.is_cpu
    if not (on_device and _is_tensor(bitmask) and _is_on_device(bitmask)):
        bitmask = checked_bitmask(bitmask, 0, writable=False)
    rows, width = logits.shape if logits.ndim == 2 else (1, len(logits))
    if len(bitmask) != rows:
        raise UsageError(f"{rows} rows of logits need as many in the bitmask, not {len(bitmask)}")
    size = logits.itemsize
    strides = [step * size for step in logits.stride()] if is_tensor else logits.strides
    if rows and width > 1 and (strides[-1] != size or (rows > 1 and strides[0] < width * size)):
        raise UsageError("logits must be contiguous within each row, not strided; copy them first")
    if on_device:
        _apply_on_device(logits.view(rows, width), bitmask)
        return
    if is_tensor:
        source, destination = logits.data_ptr(), target.data_ptr()
    elif target.flags.writeable:
        source, destination = logits.ctypes.data, target.ctypes.data
    else:
        raise UsageError("logits must be writable, not read-only; copy them first")
    jit.load()
    mask_logits(source, strides[0], destination, width, size, _BLANKS[kind], bitmask)


def _is_on_device(bitmask: Any) -> bool:
    return not bitmask.is_cpu and bitmask.ndim == 2 and bitmask.dtype == sys.modules["torch"].int32


def _apply_on_device(logits: Any, bitmask: Any) -> None:
    import torch

    # A blocking copy, since the caller may refill the bitmask as soon as this returns.
    bitmask = torch.as_tensor(bitmask).to(logits.device).contiguous()
    if logits.is_cuda and find_spec("triton"):
        from guided.matching.triton_kernel import apply_on_cuda

        apply_on_cuda(logits, bitmask)
    else:
        apply_with_torch(logits, bitmask)


def apply_with_torch(logits: Any, bitmask: Any) -> None:
    import torch

    places = torch.arange(32, dtype=torch.int32, device=logits.device)
    refused = ((bitmask.unsqueeze(-1) >> places) & 1 == 0).flatten(1)[:, : logits.shape[1]]
    logits[:, : refused.shape[1]].masked_fill_(refused, -torch.inf)
    logits[:, refused.shape[1] :] = -torch.inf
