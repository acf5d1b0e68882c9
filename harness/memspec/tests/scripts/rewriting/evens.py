def evens(count):
    total = 0
    for i in range(count):
        if i % 2 == 0:
            total += i
    return total
