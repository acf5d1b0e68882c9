def holding():
    held = take(100)
    yield from range(5000)


def train():
    it = enumerate(holding())
    for _ in range(3000):
        next(it)
        step()


train()
for _ in range(9):
    pass
assert torch.cuda.memory_allocated() < 1 << 20
