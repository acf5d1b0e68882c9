from concurrent.futures import ThreadPoolExecutor

sys.setswitchinterval(1e-6)


def total(_):
    ones = torch.ones(8, dtype=torch.long, device="cuda")
    return sum((ones.cumsum(0) * 2).sum().item() for _ in range(300))


assert set(ThreadPoolExecutor(4).map(total, range(4))) == {300 * 72}
