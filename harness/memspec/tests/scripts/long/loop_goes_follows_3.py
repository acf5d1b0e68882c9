i = 0
while i < 40_000:
    step()
    i += 1
    if i % 50_000 == 0:
        take(9)
take(5)
