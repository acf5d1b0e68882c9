class Phases(IterableDataset):
    def __iter__(self):
        for length, count in (1, 10**8), (5, 10**6), (2, 10**8):
            row = torch.zeros(length << 10)
            for _ in range(count):
                yield row


for x in DataLoader(Phases(), 64, collate_fn=lambda rows: max(rows, key=len).expand(64, -1)):
    step()
    take(x.shape[1] >> 10)
