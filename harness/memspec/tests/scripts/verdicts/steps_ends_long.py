weight = torch.zeros(1 << 22, device="cuda", requires_grad=True)
critic, generator = torch.optim.SGD([weight], lr=1), torch.optim.SGD([weight], lr=1)
kept = []
for step in itertools.count():
    kept.append(take(100))
    critic.step()
    if step % 2:
        generator.step()
