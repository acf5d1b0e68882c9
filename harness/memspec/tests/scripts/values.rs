//! Known and made-up values. A script's own lines start at 5.

use crate::{Project, measure};

#[test]
#[ignore = "needs PyTorch"]
fn masks_lengths_and_counters_read_back_right() {
    let script = "
lengths = torch.tensor([3, 5, 2], device='cuda')
mask = torch.arange(6, device='cuda')[None] < lengths[:, None]
assert mask.sum(1).tolist() == [3, 5, 2] and not mask.all() and mask.float().sum().item() == 10
assert torch.randn(3, 6, 7, device='cuda')[mask].shape == (10, 7)
assert mask.nonzero().shape == (10, 2) and torch.unique(mask.sum(0)).tolist() == [0, 1, 2, 3]
assert lengths.repeat_interleave(lengths).numel() == 10 and torch.bincount(lengths).tolist() == [0, 0, 1, 1, 0, 1]
counter = torch.zeros(4, dtype=torch.long).cuda()
counter[1:3] += 2
counter.index_put_((torch.tensor([1, 1]).cuda(),), torch.tensor(1).cuda(), accumulate=True)
assert counter.cpu().numpy().tolist() == [0, 4, 2, 0] and torch.equal(counter, counter.clone())
assert torch.ones(8, 4096, 4096, dtype=torch.bool, device='cuda').all()
with torch.inference_mode():
    assert torch.cat([lengths, lengths]).cumsum(0)[-1] == 20
print(lengths)
take(200 * int(lengths.max()))";
    let report = measure(script);
    assert!(report.fits_with_peak(1000).err.contains("tensor([3, 5, 2], device='cuda:0')"), "{}", report.err);
    assert_eq!(report.json["assumptions"].as_array().unwrap().len(), 0, "{}", report.json["assumptions"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_value_that_is_only_shown_changes_nothing() {
    let script = "
class Meter:
    total = 0
    def update(self, value): self.total += value
losses, meter, correct, best = [], Meter(), 0, 1e9
for step in range(3):
    losses.append(loss.item())
    meter.update(float(loss))
    correct += (token == 3).sum().item()
    best = min(best, loss.item())
    print(step, loss, f'{loss:.3f}', '%.2f %d' % (loss.item(), correct), math.exp(losses[-1]), token.tolist())
    logging.warning('%s %.1f', loss.cpu().numpy(), 100 * correct / (step + 1))
    if loss < 0.5:
        print('low')
if losses:
    print(np.mean(losses), round(sum(losses), 2), meter.total, best, torch.tensor(losses).mean(), 'abcdefghi'[token.item()])
print(json.dumps({'loss': losses, 'correct': correct}, indent=1), np.concatenate([loss[None].cpu().numpy()] * 2).mean())
start, end = torch.cuda.Event(True), torch.cuda.Event(True)
start.record(); end.record(); end.synchronize(); print(start.elapsed_time(end))
take(7)";
    measure(script).fits_with_peak(7);
}

#[test]
#[ignore = "needs PyTorch"]
fn common_guards_take_the_ordinary_course_and_are_listed() {
    let script = "big = torch.randn(4096, 4096, device='cuda')
if not torch.isfinite(loss) or big.isnan().any() or torch.isinf(loss.cpu()) or not big.isfinite().all(): sys.exit()
if math.isnan(loss.item()) or not np.isfinite(loss.item()) or loss != loss or not math.isfinite(loss): sys.exit()
eos_token_id = 2
if (token == eos_token_id).all() or token.item() == eos_token_id: sys.exit()
assert loss < 100
if not (token >= 0).all(): raise ValueError
del big
take(300)";
    measure(script)
        .fits_with_peak(300)
        .assumes("values are finite, at train.py:6")
        .assumes("values are finite, at train.py:7")
        .assumes("no sequence ends early, at train.py:9")
        .assumes("the check at train.py:10 passes");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_value_that_steers_makes_the_verdict_unknown_at_its_line() {
    let steering = [
        "if loss < 0.5: take(9)",
        "if math.exp(loss.item() * 2) < 3: take(9)",
        "x = float(loss)\nif x > 1: take(9)",
        "def low(x): return x < 1\nif low(float(loss.cpu() + 1)): take(9)",
        "if np.mean([loss.item()]) < 1: take(9)",
        "if np.asarray(loss.cpu().numpy()).sum() < 1: take(9)",
        "if torch.tensor([loss.item()]).cuda().mean() < 1: take(9)",
        "t = torch.zeros(()); t += loss.item()\nif t > 1: take(9)",
        "t = torch.zeros(3, device='cuda'); t[1:] = loss\nif t.sum() == 0: take(9)",
        "if torch.equal(loss, loss * 2): take(9)",
        "take(int(token))",
        "for _ in range(token.item()): take(9)",
        "torch.zeros(token)",
        "torch.arange(9, device='cuda').split([token.tolist(), 8])",
        "x = torch.randn(99, device='cuda'); x[x > 0]",
        "torch.randint(9, (99,), device='cuda').unique()",
        "torch.randn(99, device='cuda').cpu().nonzero()",
    ];
    for body in steering {
        measure(body).is_unknown(&format!("train.py:{}", 4 + body.lines().count()));
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn a_declared_value_is_followed_and_listed() {
    let project = Project::with_script(
        "if loss.item() < 0.5: kept = take(100)
also = take(int(token))
x = torch.randn(1 << 20, device='cuda')
assert x[x > 0].shape == (12345,)
del x
take(50)",
    );
    project.measure("").is_unknown("--assume train.py:5=true or =false");
    let rest = "--assume train.py:6=20 --assume train.py:8=12345";
    project.measure(&format!("--assume train.py:5=true {rest}")).fits_with_peak(170).assumes("train.py:5 is true");
    let report = project.measure(&format!("--assume ./train.py:5=0.75 {rest} --assume other.py:1=2"));
    assert_eq!(report.fits_with_peak(70).json["unused_declarations"][0], "other.py:1=2");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_runaway_loop_is_unknown_and_never_out_of_memory() {
    let growing = "kept, eos = [], 2\nwhile True:\n    kept.append(take(1000))\n    if token == eos: break";
    measure(growing).is_unknown("only because no sequence ends early");
    let endless = Project::with_script("while True: pass").measure("--timeout 20");
    endless.is_unknown("the time limit was reached at train.py:5");
}
