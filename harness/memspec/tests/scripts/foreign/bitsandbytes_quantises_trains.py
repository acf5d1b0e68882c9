import bitsandbytes as bnb

mask = torch.tensor([True, False, True, True]).cuda()
x = torch.randn(4, 1024, device="cuda", dtype=torch.half, requires_grad=True)
four, eight = (
    bnb.nn.Linear4bit(1024, 1024, compute_dtype=torch.half),
    bnb.nn.Linear8bitLt(1024, 1024, has_fp16_weights=False, threshold=6),
)
for layer, nbytes in (four.cuda(), 1 << 19), (eight.cuda(), 1 << 20):
    assert layer.weight.nbytes == nbytes and len(layer(x)[mask]) == 3
    layer(x).sum().backward()
weight = torch.zeros(4 << 20, device="cuda", requires_grad=True)
weight.sum().backward()
bnb.optim.PagedAdamW8bit([weight]).step()
assert len(x[mask]) == 3
