scale = torch.compile(lambda x: x.sin() * 2)
for card in (1, 0):
    assert not torch._C._cuda_hasPrimaryContext(card)
    torch.cuda.set_device(card)
    layer = torch.nn.Conv2d(16, 16, 3).to(card)
    scale(layer(torch.randn(64, 16, 128, 128, device=card))).sum().backward()
    layer.weight.to(1)
