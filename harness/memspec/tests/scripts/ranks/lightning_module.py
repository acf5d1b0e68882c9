"""Lightning on two cards, with the strategy that is named."""

import sys

import lightning
import torch
from torch.utils.data import DataLoader


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2048, 2048, bias=False)

    def training_step(self, batch):
        loss = self.layer(batch).square().mean()
        self.log("loss", loss, sync_dist=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


if __name__ == "__main__":
    trainer = lightning.Trainer(max_epochs=1, devices=2, strategy=sys.argv[1], enable_checkpointing=False)
    trainer.fit(Regression(), DataLoader(torch.zeros(8, 2048), batch_size=2))
