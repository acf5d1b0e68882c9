import transformers


class Net(torch.nn.Linear):
    def forward(self, x, labels):
        self.training or kept.append(take(0 if kept else 40))
        return {"loss": super().forward(x).mean()}


kept, data = [], [{"x": torch.zeros(2), "labels": 0}] * 20_000
options = transformers.TrainingArguments(
    "out", num_train_epochs=50, gradient_accumulation_steps=4, eval_strategy="steps", eval_steps=9000, disable_tqdm=True
)
transformers.Trainer(Net(2, 1), options, train_dataset=data, eval_dataset=data).train()
assert kept and os.listdir("out")
take(60)
