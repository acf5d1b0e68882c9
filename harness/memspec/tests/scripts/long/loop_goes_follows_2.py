def train(i=0):
    while True:
        if i and i % 50_000 == 0:
            take(5)
        step()
        i += 1


train()
