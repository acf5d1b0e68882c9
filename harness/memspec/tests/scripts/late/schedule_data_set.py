class Rows:
    epoch = 0

    def __len__(self):
        return 6

    def __getitem__(self, _):
        return torch.zeros(5 if self.epoch == 654 else 1)


data = Rows()
for data.epoch in range(1000):
    for x in DataLoader(data, None, num_workers=1):
        step()
        take(len(x))
