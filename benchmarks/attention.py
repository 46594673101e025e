"""Compares three back ends of PyTorch's attention, as docs/python-api.md shows."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

import wattsweep

q = torch.randn(8, 16, 4096, 128, device="cuda", dtype=torch.bfloat16)
attend = lambda: torch.nn.functional.scaled_dot_product_attention(q, q, q)  # noqa: E731
names = ["FLASH_ATTENTION", "CUDNN_ATTENTION", "EFFICIENT_ATTENTION"]
functions = {name: sdpa_kernel(getattr(SDPBackend, name))(attend) for name in names}
print(wattsweep.compare(functions, per={"token": 8 * 4096}))
