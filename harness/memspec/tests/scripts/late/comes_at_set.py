import random

kept, is_due = None, True
for i in range(10**8):
    step()
    if i == 3000:
        take(1)
    if i == 5000:
        kept = take(600)
    if i == 9000:
        kept = None
    if random.random() < 1e-4 and is_due:
        take(600)
        is_due = False
