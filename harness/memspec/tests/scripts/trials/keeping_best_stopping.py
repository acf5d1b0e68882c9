best, bad = math.inf, 0
for epoch in range(6):
    score = torch.randn((), device="cuda").item()
    print("epoch", epoch)
    if score < best:
        best, bad = score, 0
    else:
        bad += 1
    if bad == 1:
        break
else:
    take(50)
