lengths = torch.tensor([3, 5, 2], device="cuda")
mask = torch.arange(6, device="cuda")[None] < lengths[:, None]
assert mask.sum(1).tolist() == [3, 5, 2] and not mask.all() and mask.float().sum().item() == 10
assert torch.randn(3, 6, 7, device="cuda")[mask].shape == (10, 7)
assert mask.nonzero().shape == (10, 2) and torch.unique(mask.sum(0)).tolist() == [0, 1, 2, 3]
assert lengths.repeat_interleave(lengths).numel() == 10 and torch.bincount(lengths).tolist() == [0, 0, 1, 1, 0, 1]
counter = torch.zeros(4, dtype=torch.long).cuda()
counter[1:3] += 2
counter.index_put_((torch.tensor([1, 1]).cuda(),), torch.tensor(1).cuda(), accumulate=True)
assert counter.cpu().numpy().tolist() == [0, 4, 2, 0] and torch.equal(counter, counter.clone())
assert torch.ones(8, 4096, 4096, dtype=torch.bool, device="cuda").all()
with torch.inference_mode():
    assert torch.cat([lengths, lengths]).cumsum(0)[-1] == 20
print(lengths)
take(200 * int(lengths.max()))
