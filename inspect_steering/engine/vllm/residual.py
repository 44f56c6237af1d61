"""The residual stream in a vLLM block's output.

Many blocks return two tensors. In Llama's they add up to the stream; in Cohere's the first is the stream.
"""

from typing import Any, Literal

import torch
from torch import Tensor

StreamLayout = Literal["sum", "first"]


def read_stream(output: Any, layout: StreamLayout) -> Tensor:
    """The residual stream in a block's output, as [token, hidden]."""
    first, *rest = (output,) if isinstance(output, Tensor) else output
    is_split = layout == "sum" and bool(rest) and rest[0] is not None
    return (first + rest[0] if is_split else first).flatten(0, -2)


def write_stream(output: Any, stream: Tensor, changed: Tensor) -> Any:
    """The output with the stream of the `changed` tokens replaced, in a way that is right for both layouts.

    The other tokens keep their two parts, so that a steered neighbour cannot change how theirs are rounded.
    """
    first, *rest = (output,) if isinstance(output, Tensor) else output
    first = torch.where(changed[:, None], stream, first)
    if rest and rest[0] is not None:
        rest[0] = rest[0].masked_fill(changed[:, None], 0)
    return first if isinstance(output, Tensor) else (first, *rest)
