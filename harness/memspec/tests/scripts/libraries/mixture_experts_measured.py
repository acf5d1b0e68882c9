import transformers as t

config = t.MixtralConfig(
    vocab_size=9, hidden_size=64, intermediate_size=4096, num_hidden_layers=1, num_attention_heads=8
)
model = t.MixtralForCausalLM(config).cuda()
model.set_experts_implementation("eager")
with torch.no_grad():
    model(token.repeat(1, 1024))
