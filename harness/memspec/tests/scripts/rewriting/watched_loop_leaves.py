it = itertools.chain(range(4000), range(4000))
for b in it:
    step()
    if b == 3000:
        break
assert next(it) == 3001
