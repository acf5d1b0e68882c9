import lightning
import torch
from torch.utils.data import DataLoader


class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 512))

    def training_step(self, batch):
        loss = torch.nn.functional.mse_loss(self.layers(batch), batch)
        self.log("loss", loss, prog_bar=True, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.log("validation_loss", torch.nn.functional.mse_loss(self.layers(batch), batch).item())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


batches = DataLoader(torch.rand(1024, 512), batch_size=256)
trainer = lightning.Trainer(max_epochs=2, precision="bf16-mixed", log_every_n_steps=1, gradient_clip_val=1)
trainer.fit(Autoencoder(), batches, batches)
