class Meter:
    total = 0

    def update(self, value):
        self.total += value


losses, meter, correct, best = [], Meter(), 0, 1e9
for step in range(3):
    losses.append(loss.item())
    meter.update(float(loss))
    correct += (token == 3).sum().item()
    best = min(best, loss.item())
    print(step, loss, f"{loss:.3f}", "%.2f %d" % (loss.item(), correct), math.exp(losses[-1]), token.tolist())
    logging.warning("%s %.1f", loss.cpu().numpy(), 100 * correct / (step + 1))
    if loss < 0.5:
        print("low")
if losses:
    print(
        np.mean(losses),
        round(sum(losses), 2),
        meter.total,
        best,
        torch.tensor(losses).mean(),
        "abcdefghi"[token.item()],
    )
print(json.dumps({"loss": losses, "correct": correct}, indent=1), np.concatenate([loss[None].cpu().numpy()] * 2).mean())
start, end = torch.cuda.Event(True), torch.cuda.Event(True)
start.record()
end.record()
end.synchronize()
print(start.elapsed_time(end))
take(7)
