import random

kept = []
for _ in range(10**6):
    step()
    if len(kept) < 5000:
        kept.append(take(1))
    else:
        kept[random.randrange(5000)] = take(1)
