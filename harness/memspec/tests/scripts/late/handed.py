it = itertools.chain(range(50_000))
for n in it:
    step()
    if n == 29_999:
        break
take(len(np.fromiter(it, int)) // 4000)
