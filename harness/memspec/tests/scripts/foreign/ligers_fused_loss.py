from liger_kernel.ops.fused_linear_cross_entropy import LigerFusedLinearCrossEntropyFunction as Loss

x, head = (torch.randn(rows, 256, device="cuda", requires_grad=True) for rows in (8192, 32768))
labels = torch.randint(9, (8192,)).cuda()
Loss.apply(x, head, labels)[0].backward()
assert len(labels[labels >= 0]) == 8192
