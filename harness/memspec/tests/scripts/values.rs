//! Known and made-up values. A script's own lines start at 5.

use crate::{Project, are_stopped, entries, measure};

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
        // Through code that takes the value out of a float without asking.
        "if math.tanh(math.fsum([loss.item()])) < 1: take(9)",
        "import statistics\nif statistics.fmean([loss.item()]) < 1: take(9)",
        "if torch.FloatTensor([loss.item()]).mean() < 1: take(9)",
        "if loss.new_tensor([loss.item()]).mean() < 1: take(9)",
        "if torch.ones(1).cuda() * round(loss.item(), 1) > 1: take(9)",
        "torch.arange(loss.item() * 99, device='cuda')",
        "torch.nn.functional.interpolate(loss.view(1, 1, 1), scale_factor=loss.item() * 9)",
        "if loss.item().real < 1: take(9)",
        "torch.ones(9).cuda().tensor_split(token[None].cpu())",
        // Through a length, a hash or an order.
        "take(len(np.where(loss[None].cpu().numpy() > 0)[0]))",
        "a = loss[None].cpu().numpy()\ntake(a[a > 0].shape[0])",
        "take(len(set(token[None].tolist())))",
        "take(len(list(filter(lambda x: x > 0, [loss.item()]))))",
        "if token.item() in {5, 7}: take(9)",
        "sizes = [(loss.item(), 5), (0.5, 9)]\nsizes.sort()\ntake(sizes[0][1])",
        "torch.nn.utils.rnn.pack_padded_sequence(loss.view(1, 1), token[None].cpu() + 1)",
        // Through a write that no schema declares, a branch that only seems to print, and the backward pass.
        "norm = torch.nn.BatchNorm1d(1).cuda(); norm(loss.expand(2, 1))\nif norm.running_mean > 0: take(9)",
        "if loss < 1: print(take(9))",
        "x = (loss.requires_grad_() * 2)\nx.register_hook(lambda g: take(9) if g > 1 else None); (x * x).backward()",
    ];
    let lines = steering.map(|body| format!("train.py:{}", 4 + body.lines().count()));
    are_stopped(&steering.into_iter().zip(lines.iter().map(String::as_str)).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorchs_own_reads_and_ordinary_logs_stop_nothing() {
    let ordinary = [
        "torch.distributions.Categorical(logits=loss.expand(3)).sample(); torch.normal(loss, loss)",
        "torch.nn.init.trunc_normal_(torch.empty(9, device='cuda'))",
        "assert len(torch.bincount(token[None], minlength=7)) == 7",
        "torch.rand(9, device='cuda').masked_fill(loss > 0, loss)",
        "with torch.profiler.profile(): loss + 1",
        "import yaml; yaml.safe_dump({'loss': loss.item(), 'token': token.item()}); os.fspath('%d' % loss.item())",
        "names = dict(enumerate('ab')); print(''.join(names[i] for i in token[None].tolist()))",
        "best = np.concatenate([loss.view(1, 1).cpu().numpy().argmax(1)]); print(np.bincount(best) / len(best))",
        "eos_ids = {2, 3}\nif token.item() in eos_ids: sys.exit(1)",
        "loss.item(); torch.tensor([1.0], device='meta')",
    ];
    for (body, entry) in ordinary.iter().zip(entries(&ordinary)) {
        assert!(entry["unknown"].is_null() && entry["errors"][0].is_null(), "{body}\n{entry}");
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
    let growing =
        "kept, eos = [], 2\ndef done(): return token.item() == eos\nwhile not done(): kept.append(take(1000))";
    measure(growing).is_unknown("only because no sequence ends early");
    let endless = Project::with_script("while True: pass").measure("--timeout 20");
    endless.is_unknown("the time limit was reached at train.py:5");
}
