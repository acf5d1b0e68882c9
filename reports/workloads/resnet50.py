"""ResNet-50 training from a DataLoader with workers and pinned memory."""

import torch
import torchvision

data = torch.utils.data.TensorDataset(torch.zeros(96, 3, 224, 224), torch.zeros(96, dtype=torch.long))
model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
for x, y in torch.utils.data.DataLoader(data, batch_size=32, num_workers=2, pin_memory=True):
    loss = torch.nn.functional.cross_entropy(model(x.cuda(non_blocking=True)), y.cuda(non_blocking=True))
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
