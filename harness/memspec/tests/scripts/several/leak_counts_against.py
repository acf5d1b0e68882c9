weight = torch.zeros(8, device="cuda:0", requires_grad=True)
optimizer, kept = torch.optim.SGD([weight], lr=1), []
# A large copy counts as much work, so the loop is cut after few steps.
saved, state = torch.empty(1 << 24), torch.empty(1 << 24, device="cuda:0")
for step in range(100_000):
    weight.sum().backward()
    optimizer.step()
    saved.copy_(state)
    kept.append(take(1, 1))
