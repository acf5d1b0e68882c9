import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.backends.cudnn.benchmark = True
layers = [nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.ConvTranspose2d(32, 8, 2), nn.AdaptiveAvgPool2d(1)]
model = nn.Sequential(*layers, nn.Flatten()).cuda().to(memory_format=torch.channels_last)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
data = TensorDataset(torch.rand(48, 3, 64, 64), torch.randint(8, (48,)))
for images, labels in DataLoader(data, batch_size=16, num_workers=2, pin_memory=True):
    nn.functional.cross_entropy(model(images.cuda(non_blocking=True)), labels.cuda()).backward()
    optimizer.step()
    optimizer.zero_grad()
with torch.no_grad():
    model.eval()(images.cuda())
