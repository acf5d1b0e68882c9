late = take(4).view(torch.float).requires_grad_()
other = torch.optim.SGD([late], momentum=0.9)
for i in itertools.count():
    step()
    account.spend(10**6)
    if divmod(i, 8)[1] == 7:
        late.sum().backward()
        other.step()
        other.zero_grad()
