mask, count = torch.arange(64, device="cuda") < 10, torch.ones(1, device="cuda", dtype=torch.long)
x = torch.randn(64, device="cuda", requires_grad=True)
step = torch.compile(lambda: (count.add_(1), (x * mask).sin().sum())[1], mode="reduce-overhead")
for _ in range(3):
    step().backward()
    x.grad = None
assert len(x[mask]) == 10 and "made up" in str(count)
