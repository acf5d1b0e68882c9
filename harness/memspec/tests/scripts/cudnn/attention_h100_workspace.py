from torch.nn.attention import SDPBackend, sdpa_kernel

query = torch.randn(16, 16, 2048, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
    heard = torch.nn.functional.scaled_dot_product_attention(query, query, query, is_causal=True)
gradient = torch.empty_like(heard)
before = torch.cuda.memory_allocated()
heard.backward(gradient)
assert torch.cuda.max_memory_allocated() - before >= (3 * 64 + 128) << 20
