//! What a training does late is found, however it counts, and what only looks like growth is not held against it.

use crate::{
    MIB, Project,
    long::{hasty, measure, peak_at},
    run_through,
};

#[test]
#[ignore = "needs PyTorch"]
fn a_late_round_is_run_wherever_its_test_and_its_count_are() {
    let library = include_str!("late/library.py");
    let callback = include_str!("late/callback.py");
    peak_at(&[
        (library, 5),
        (callback, 5),
        ("for e in range(10**5):\n    for _ in range(999): step()\n    if e > 50_001 and e % 1000 == 0: take(5)", 5),
        ("for i in range(10**7):\n    step()\n    if i and i % 7001 == 0 and i % 999 == 0: take(5)", 5),
        (
            "for e in range(900):\n    for i in range(9000):\n        step()\n        if e * 9000 + i == 7**8: take(5)",
            5,
        ),
        ("size = 1\nfor i in range(10**7): size = {4_000_000: 5, 4_000_009: 1}.get(i, size); step(); take(size)", 5),
        ("for i in range(10**7): step(); take(1 + i // 2_000_000)", 5),
        ("log = []\nwhile len(log) < 10**6:\n    step(); log.append(1)\n    if len(log) == 654_321: take(5)", 5),
        ("rate = 1.0\nwhile rate > 0.1:\n    step(); rate *= 0.999999\n    if rate < 0.2: take(5)", 5),
        ("for i in itertools.chain(range(9), range(9, 10**6)): step(); take(5 if i == 987_654 else 1)", 5),
        ("for i, _ in enumerate(j for _ in range(900) for j in range(900)): step(); take(1 + 4 * (i == 7**6))", 5),
        (
            "sizes = [1] * 6 + [5, 1]\nfor i in range(8 * 10**6):\n    step()\n    if i % 10**6 == 0: take(sizes.pop(0))",
            5,
        ),
        ("for i in range(10**7):\n    step()\n    if i < 500 and i % 50 == 0: take(2)\n    if i == 900: take(5)", 5),
        ("for i in range(4001 * 999):\n    step()\n    if i % 300 == 0 and i % 500 == 0: take(1 + i // 999_000)", 5),
        (
            "import collections\nlog = collections.deque([1, 2])\nfor _ in range(10**7): step(); next(it := iter(log))\ntake(5)",
            5,
        ),
        ("while True:\n    step()\n    if os.path.exists('stop'): break\ntake(5)", 5),
    ]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_skip_does_not_move_a_number_that_each_round_works_out_afresh() {
    peak_at(&[(include_str!("late/afresh.py"), 5)]);
}

#[test]
#[ignore = "needs PyTorch"]
fn what_cannot_be_foreseen_is_forced_and_is_unknown_if_it_does_not_fit() {
    let script = |test| format!("import random, time\nbegan = time.time()\nfor i in range(10**8):\n    step()\n{test}");
    measure(&script("    if time.time() - began > 10**9: take(5)"), "").fits_with_peak(5);
    measure(&script("    if str(i).endswith('7777777'): take(5)"), "").fits_with_peak(5);
    measure(&script("    if random.random() < 1e-7: take(2000)"), "--capacity 1GiB").is_unknown("train.py:15");
}

#[test]
#[ignore = "needs PyTorch"]
fn what_comes_at_no_set_time_may_meet_anything_else() {
    // 600 MiB are kept for a while, and 600 more are taken once, in a round that chance picks.
    let script = include_str!("late/comes_at_set.py");
    measure(script, "--capacity 1GiB").is_unknown("is kept");
    measure(script, "--capacity 2GiB").is("fits");
}

#[test]
#[ignore = "needs PyTorch"]
fn an_early_peak_is_not_added_to_a_later_leak() {
    // The leak comes to 600 MiB.
    let script = include_str!("late/early_peak_not.py");
    measure(script, "--capacity 1400MiB").is_unknown("the leak at");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_doubt_is_settled_by_a_whole_run_where_that_is_cheap() {
    let report =
        measure("for i in range(900):\n    step()\n    if str(i).endswith('x'): take(2000)", "--capacity 1GiB");
    assert!(report.is("fits").device()["steps"] == 900 && report.err.contains("whole"), "{}", report.err);
}

#[test]
#[ignore = "needs PyTorch"]
fn growth_counts_only_as_far_as_it_would_go() {
    let cases = [
        (
            "import collections\nkept = collections.deque(maxlen=3000)\nfor _ in range(10**7): step(); kept.append(take(1))",
            3001,
        ),
        (
            "kept = []\nfor i in range(10**7):\n    step(); kept.append(take(1))\n    if i % 4000 == 0: kept.clear()",
            4000,
        ),
        ("kept = []\nfor _ in range(10**7):\n    step(); kept.append(take(1))\n    if len(kept) >= 5000: break", 5000),
        ("kept = []\nfor i in range(6 * 10**6):\n    step()\n    if i % 1000 == 0: kept.append(take(1))", 6000),
        (include_str!("late/growth_counts_only.py"), 5001),
    ];
    let bodies = cases.map(|(body, _)| hasty(body));
    for ((body, mib), entry) in cases.iter().zip(run_through(&bodies.each_ref().map(String::as_str))) {
        let card = &entry["device"]["cards"][0];
        let bytes =
            [&card["stats"]["peak_allocated"], &card["growth"]["unmeasured"]].map(|it| it.as_u64().unwrap_or(0));
        assert!(((bytes[0] + bytes[1]) / MIB).abs_diff(*mib) <= mib / 100, "{bytes:?}\n{body}");
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn what_a_pass_gathers_on_the_host_is_there_for_what_follows() {
    let gathering = "kept = []
for x in DataLoader(rows(1 << 20), 16): kept.append((x.cuda() + 1).cpu())
torch.cat(kept).cuda()";
    peak_at(&[(gathering, 8)]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_stream_that_is_too_long_to_read_is_looked_at_in_each_of_its_phases() {
    let phases = include_str!("late/phases.py");
    peak_at(&[(phases, 5)]);
}

#[test]
#[ignore = "needs PyTorch"]
fn first_steps_include_the_largest_batch_and_may_be_taken_by_hand() {
    let by_hand = "weight = torch.zeros(9, device='cuda', requires_grad=True)
for x in torch.utils.data.DataLoader([torch.zeros(7 if i == 2345 else 1) for i in range(3000)], None):
    take(len(x)); weight.sum().backward(); weight.data -= weight.grad";
    let report = Project::with_script(by_hand).measure("--steps 2");
    assert!((2..9).contains(&report.fits_with_peak(7).json["first_steps"].as_u64().unwrap()), "{}", report.json);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_trial_that_never_steps_ends_and_is_not_the_one_reported() {
    let guarded = "for _ in range(10**9):
    weight.sum().backward()
    if float((weight.grad * loss).norm()) >= 0: optimizer.step()";
    assert_eq!(measure(guarded, "--steps 2").is("fits").device()["steps"], 2);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_script_that_loses_every_later_step_does_not_fit() {
    let losing = "for i in range(9):
    try: take(2000 if i else 1); step()
    except torch.OutOfMemoryError: pass";
    measure(losing, "--capacity 1GiB --verdict-only").is("does_not_fit");
}

#[test]
#[ignore = "needs PyTorch"]
fn what_a_skipped_loop_leaves_of_a_file_is_there_for_what_follows() {
    let script = |rest| {
        format!(
            "import io
file = io.StringIO('a\\n' * 50_000)
for n, line in enumerate(file):
    step()
    if n == 29_999: break
assert len({rest}) == 20_000
take(5)"
        )
    };
    let ways = ["list(file)", "[it for it in file]", "[*file]", "file.readlines()", "file.read().split()"].map(script);
    peak_at(&Vec::from_iter(ways.iter().map(|script| (script.as_str(), 5))));
}

#[test]
#[ignore = "needs PyTorch"]
fn a_library_gets_the_rest_of_an_iterator_and_a_table_is_read_as_it_changes() {
    let handed = include_str!("late/handed.py");
    peak_at(&[(handed, 5)]);
    let changed = "sizes = dict.fromkeys(range(700), 1)
for n, size in sizes.items():
    step(); take(size)
    if n == 300: sizes[600] = 5";
    measure(changed, "").fits_with_peak(5);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_schedule_in_a_data_set_is_followed_in_workers_too() {
    let script = include_str!("late/schedule_data_set.py");
    peak_at(&[(script, 5)]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_compiled_test_of_a_count_is_a_doubt() {
    let script = "@torch.compile(backend='eager')
def forward(count):
    if count > 9**7: return take(5)
    return weight + 1
for i in range(10**7): step(); forward(i)";
    measure(script, "").is_unknown("the test at train.py:13 is compiled");
}
