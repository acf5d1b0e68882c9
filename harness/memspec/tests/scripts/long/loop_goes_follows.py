n = 0
for epoch in range(100):
    for _ in range(1000):
        step()
        n += 1
        if n > 50_000:
            take(5)
