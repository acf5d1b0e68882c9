big = take(8).view(torch.float).requires_grad_()
optimizer = torch.optim.SGD([big])
for i, x in enumerate(DataLoader(data, None)):
    take(4 * len(x))
    big.sum().backward()
    if i % 4 == 3:
        optimizer.step()
        optimizer.zero_grad()
