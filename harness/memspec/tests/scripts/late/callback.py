class Due:
    calls = 0

    def __call__(self):
        self.calls = self.calls + 1
        return self.calls % getattr(self, "period", 300_000) == 0


due = Due()
for _ in range(10**7):
    step()
    if due():
        take(5)
