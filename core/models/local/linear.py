"""Linear layers whose weights are packed once for this processor.

The packed weights are a second copy, so they are made only where there is room.
"""

import torch
from torch import Tensor, nn

from .kernels import kernel

_COLUMNS = 32  # of a block of packed weights
_THEN = ("none", "swish", "add", "mul")


class PackedLinear(nn.Module):
    """oneDNN otherwise converts the weight to its own layout again at every call. Several are stacked.

    `rows` is about how many it will multiply at once. Without `kernels`, all is left to oneDNN.
    """

    def __init__(
        self, *linears: nn.Linear, dtype: torch.dtype | None = None, rows: int = 256, kernels: bool = True
    ) -> None:
        super().__init__()
        weights = [linear.weight.detach() for linear in linears]
        weight = (torch.cat(weights) if weights[1:] else weights[0]).to(dtype=dtype)
        biases = [each.bias.detach() for each in linears if each.bias is not None]
        self.bias = torch.cat(biases).to(dtype=dtype) if biases else None
        self.dtype, (self._outputs, self._inputs) = weight.dtype, weight.shape
        fits = weight.dtype == torch.bfloat16 and self._outputs % _COLUMNS == self._inputs % 2 == 0
        # With AMX, oneDNN is several times as fast as any kernel on vectors.
        ours = kernels and fits and not torch.cpu._is_amx_tile_supported()
        self._project = kernel("project", weight.new_empty(_COLUMNS)) if ours else None
        if self._project:
            self._packed = weight.view(-1, _COLUMNS, self._inputs // 2, 2).transpose(1, 2).contiguous()
        else:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)

    def forward(self, hidden: Tensor, then: str = "none", other: Tensor | None = None) -> Tensor:
        """`then` is applied while the product is still in registers: "swish", or "add" or "mul" `other`.

        Without `kernels` it may also be "gelu".
        """
        hidden = hidden.to(self.dtype)
        if self._project or not hidden.numel():
            output = hidden.new_empty(*hidden.shape[:-1], self._outputs, dtype=self.dtype)
            if self._project:
                given = hidden.contiguous(), self._packed, self.bias, other
                sizes = hidden.numel() // self._inputs, self._inputs, self._outputs
                self._project(output, *given, _THEN.index(then), *sizes)
            return output
        linear = torch.ops.mkldnn._linear_pointwise  # not at import: some builds of PyTorch lack it
        if other is None:
            approximation = "none" if then == "gelu" else ""
            return linear.default(hidden, self._packed, self.bias, then, [], approximation)
        return linear.binary(hidden, other, self._packed, self.bias, then)
