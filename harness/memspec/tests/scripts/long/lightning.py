import lightning


class Net(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, x, _):
        return self.layer(x).mean()

    def validation_step(self, x, _):
        kept.append(take(0 if kept else 40))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


kept, data = [], DataLoader(rows(10**5), 8)
options = dict(logger=False, enable_progress_bar=False, num_sanity_val_steps=0, accumulate_grad_batches=4)
lightning.Trainer(max_epochs=500, **options).fit(Net(), data, data)
assert kept and os.listdir("checkpoints")
take(60)
