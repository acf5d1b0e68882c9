import math


def padded(size):
    sizes = [size]
    sizes[0] = math.ceil(sizes[0] / 3) * 3
    return sizes[0]


def total(lengths):
    tokens = 0
    for length in lengths:
        tokens += length
    return tokens


errors = set()
for i in range(10**6):
    step()
    size = 3 * round(9999 * math.atan(i / 999))
    errors.update([padded(size + 1) - size - 3, total([size, 1]) - size - 1])
take(5 if errors == {0} else 9)
