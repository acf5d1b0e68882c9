import torch


def test_training():
    weight = torch.zeros(9, device="cuda", requires_grad=True)
    for step in range(10**7):
        weight.sum().backward()
        if step == 7_654_321:
            torch.empty(5 << 20, dtype=torch.uint8, device="cuda")
