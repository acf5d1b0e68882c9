//! Known and made-up values. A script's own lines start at 5.

use serde_json::json;

use crate::{Project, entries, measure, use_made_up_values};

#[test]
#[ignore = "needs PyTorch"]
fn masks_lengths_and_counters_read_back_right() {
    let script = include_str!("values/masks_lengths_counters.py");
    let report = measure(script);
    assert!(report.fits_with_peak(1000).err.contains("tensor([3, 5, 2], device='cuda:0')"), "{}", report.err);
    assert_eq!(report.json["assumptions"].as_array().unwrap().len(), 0, "{}", report.json["assumptions"]);
    assert_eq!(report.json["trials"]["count"], 1);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_value_that_is_only_shown_changes_nothing() {
    let script = include_str!("values/value_only_shown.py");
    let report = measure(script);
    assert_eq!(report.fits_with_peak(7).json["trials"]["count"], 3);
    assert_eq!((&report.json["assumptions"], &report.device()["approximate"]), (&json!([]), &json!([])));
}

#[test]
#[ignore = "needs PyTorch"]
fn a_tensor_is_taken_to_be_finite_with_no_further_trial() {
    let script = "big = torch.randn(4096, 4096, device='cuda')
if not torch.isfinite(loss) or big.isnan().any() or token.float().isinf() or not big.isfinite().all(): sys.exit()
del big
take(300)";
    let report = measure(script);
    assert_eq!(report.fits_with_peak(300).assumes("values are finite, at train.py:6").json["trials"]["count"], 1);
}

#[test]
#[ignore = "needs PyTorch"]
fn every_way_from_the_device_to_the_host_is_seen() {
    use_made_up_values(&[
        "bool(loss < 0.5)",
        "float(loss)",
        "f'{loss:.2f}'",
        "shared = torch.zeros(1); shared.numpy(); shared.copy_(loss)",
        "big = torch.randn(3000, 3000, device='cuda').cpu()\nbig.argmax(1).numpy()",
        "torch.tensor([loss])",
        "t = torch.zeros(3, device='cuda'); t[1:] = loss\nbool(t.sum() == 0)",
        "torch.equal(loss, loss * 2)",
        "range(token)",
        "torch.zeros(token)",
        "token.tolist()",
        "x = torch.randn(99, device='cuda'); x[x > 0]",
        "x = torch.randn(3000, 3000, device='cuda'); assert len(x[x > 0]) == 4_500_000",
        "torch.randint(9, (99,), device='cuda').unique()",
        "torch.randn(99, device='cuda').unique()",
        "torch.arange(loss * 99, device='cuda')",
        "torch.save(loss, 'loss.pt')",
        // Through a write that no schema declares, and the backward pass.
        "norm = torch.nn.BatchNorm1d(1).cuda(); norm(loss.expand(2, 1))\nbool(norm.running_mean > 0)",
        "x = (loss.requires_grad_() * 2)\nx.register_hook(lambda g: print(g.item())); (x * x).backward()",
    ]);
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorchs_own_reads_and_ordinary_logs_stop_nothing() {
    let ordinary = [
        "torch.distributions.Categorical(logits=loss.expand(3)).sample(); torch.normal(loss, loss)",
        "torch.nn.init.trunc_normal_(torch.empty(9, device='cuda'))",
        "assert len(torch.bincount(token[None], minlength=9)) == 9",
        "torch.rand(9, device='cuda').masked_fill(loss > 0, loss)",
        "with torch.profiler.profile(): loss + 1",
        "import yaml; yaml.safe_dump({'loss': loss.item(), 'token': token.item()}); os.fspath('%d' % loss.item())",
        "names = dict(enumerate('abcdefghi')); print(''.join(names[i] for i in token[None].tolist()))",
        "best = np.concatenate([loss.view(1, 1).cpu().numpy().argmax(1)]); print(np.bincount(best) / len(best))",
        "assert type(math.cos) is type(len)",
        "torch.set_default_tensor_type(torch.cuda.FloatTensor); bool((torch.rand(9) * 2).topk(2).indices.sum() > loss)",
        "np.random.choice(5, p=torch.randn(5, device='cuda').softmax(0).cpu().numpy())",
        "torch.sort(loss[None], out=(torch.empty(1, device='cuda'), token[None]))",
        "torch.arange(3, device='cuda').resize_(10)[9].item()",
        "assert torch.eye(9, device='cuda').multinomial(1).flatten().tolist() == list(range(9))",
        // Stand-ins agree with each other, and with what PyTorch promises of them.
        "assert loss.item() == float(loss) == loss.cpu().numpy() and 0 <= token < 9",
        "x = torch.randn(6, 50, device='cuda'); mask = x > 0; assert len(x[mask]) == mask.sum() == len(mask.nonzero())",
        "top = torch.randn(6, 50, device='cuda').topk(4)\nassert all(len(set(row)) == 4 for row in top.indices.tolist())
assert top.indices.max() < 50 and (top.values.diff() <= 0).all()",
        "assert sorted(torch.randperm(7, device='cuda').tolist()) == list(range(7))",
        "assert 1300 < (torch.rand(10_000, device='cuda') < 0.15).sum() < 1700",
        "assert 1300 < torch.full((10_000,), 0.15, device='cuda').bernoulli().sum() < 1700",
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
    let rest = "--assume train.py:6=20 --assume train.py:8=12345";
    project.measure(&format!("--assume train.py:5=true {rest}")).fits_with_peak(170).assumes("train.py:5 is true");
    let report = project.measure(&format!("--assume ./train.py:5=0.75 {rest} --assume other.py:1=2"));
    assert_eq!(report.fits_with_peak(70).json["unused_declarations"][0], "other.py:1=2");
}

#[test]
#[ignore = "needs PyTorch"]
fn values_stay_known_while_other_threads_work_the_gpu() {
    let report = measure(include_str!("values/values_stay_known.py"));
    assert_eq!(report.is("fits").json["trials"]["count"], 1);
}
