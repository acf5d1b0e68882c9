import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

query = torch.randn(4, 8, 512, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
    torch.nn.functional.scaled_dot_product_attention(query, query, query, is_causal=True).sum().backward()
