class Cached:
    cache = {}

    def __len__(self):
        return 500

    def __getitem__(self, i):
        return self.cache[i] if i in self.cache else self.cache.setdefault(i, take(1))


data = Cached()
for i in range(3000):
    step()
    data[i % 4]
assert len(data.cache) < 9
