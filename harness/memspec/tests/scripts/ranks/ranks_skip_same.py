model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8).cuda())
optimizer = torch.optim.SGD(model.parameters())
for epoch in range(1000):
    for batch in torch.utils.data.DataLoader(torch.zeros(100_000, 8), 4):
        model(batch.cuda()).sum().backward()
        optimizer.step()
        dist.all_reduce(torch.ones(1, device="cuda"))
        for _ in range(30 * (me == 0)):
            take(1).zero_()
    dist.all_gather_object(epochs := [None] * world, epoch)
    assert epochs == [epoch] * world
    for batch in torch.utils.data.DataLoader(torch.zeros(100_000 * (me == 0), 8), 4):
        model.module(batch.cuda())
kept = take(200)
