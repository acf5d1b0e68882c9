take(900)
kept = []
for i in range(6 * 10**6):
    step()
    if i % 10_000 == 0:
        kept.append(take(1))
