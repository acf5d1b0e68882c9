//! A script that ends well without doing its work is no plain success.

use crate::{Project, entries, project::Ran};

const OPTIMIZER: &str = "weight = torch.zeros(9, device='cuda', requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=1)";

fn training(batches: u64) -> Project {
    let batches = format!("for batch in range({batches}):\n    weight.sum().backward(); optimizer.step()");
    Project::with_script(&format!("{OPTIMIZER}\n{batches}"))
}

#[test]
#[ignore = "needs PyTorch"]
fn a_run_with_no_step_says_so_and_is_unknown_if_steps_were_asked_for() {
    training(0).measure("--steps 2").is_unknown("before its optimizer took one");
    Project::with_script("").measure("--steps 2").is_unknown("without making");
    assert_eq!(training(0).measure("").is("fits").assumes("train.py:6, which never took a step").device()["steps"], 0);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_run_with_fewer_steps_than_were_asked_for_says_so() {
    training(1).measure("--steps 2").is("fits").assumes("after 1 of the 2 steps");
}

#[test]
#[ignore = "needs PyTorch"]
fn only_an_optimizer_that_never_trained_is_named() {
    let in_main = "def main():
    weight = torch.zeros(9, device='cuda', requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=1)
    weight.sum().backward()
    if IS_STEPPING: optimizer.step()
main()";
    let scripts = ["True", "False"].map(|choice| in_main.replace("IS_STEPPING", choice));
    let found = entries(&[&scripts[0], &scripts[1], &format!("{OPTIMIZER}\noptimizer.step()")]);
    assert_eq!(found[0]["extent"], serde_json::json!([]));
    assert!(found[1]["extent"].to_string().contains("never took a step"), "{}", found[1]);
    assert!(found[2]["extent"].to_string().contains("no gradients"), "{}", found[2]);
}

#[test]
#[ignore = "needs PyTorch"]
fn skipping_every_batch_is_giving_up_and_shrinking_or_falling_back_is_not() {
    let batches = |attempt: &str, handler: &str| {
        format!("for batch in range(3):\n    try: {attempt}\n    except torch.OutOfMemoryError: {handler}\nloss + 1")
    };
    let scripts = [
        batches("take(9), take(1 << 20)", "continue"),
        batches("take((1 << 20) + batch)", "continue"),
        batches("take(1 << 20 if batch < 2 else 9)", "continue"),
        batches("take(1 << 20)", "take(9)"),
    ];
    let found = entries(&scripts.each_ref().map(String::as_str));
    assert_eq!(
        found.iter().map(|entry| &entry["device"]["cards"][0]["gave_up"]).collect::<Vec<_>>(),
        [true, true, false, false]
    );
}

#[test]
#[ignore = "needs PyTorch"]
fn a_caught_error_heads_the_report_and_does_not_fit_if_no_step_follows() {
    let recovering = "try: take(1 << 20)\nexcept torch.OutOfMemoryError: take(9)";
    let project = Project::with_script(recovering);
    let out = Ran::of(&mut project.with_python(project.memspec("run -- python3 train.py"))).with_status(0).out;
    assert!(out.lines().next().unwrap().ends_with("but only by catching 1 out-of-memory error"), "{out}");
    Project::with_script(&format!("{OPTIMIZER}\n{recovering}")).measure("").is("does_not_fit");
}
