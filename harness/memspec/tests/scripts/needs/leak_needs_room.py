optimizer, kept = torch.optim.SGD([loss.requires_grad_()], lr=1), []
# A large copy counts as much work, so the loop is cut after few steps.
saved, state = torch.empty(1 << 24), torch.empty(1 << 24, device="cuda")
for step in range(10_000):
    saved.copy_(state)
    kept.append(take(1))
    loss.backward()
    optimizer.step()
