//! Real scripts that get worse, or run under other conditions, than their goldens say.

use crate::{Project, long::hasty, project::Ran};

const SKIPPING: &str = "for _ in range(3):
    try:
        take(int(os.environ['MIB']))
    except torch.OutOfMemoryError:
        if 'CATCH' not in os.environ: raise
take(20)";

fn check(project: &Project, options: &str, variables: &[(&str, &str)], status: i32) -> String {
    let mut command = project.with_python(project.memspec(&format!("check {options}")));
    Ran::of(command.envs(variables.iter().copied())).with_status(status).out
}

#[test]
#[ignore = "needs PyTorch"]
fn a_script_that_runs_out_of_memory_is_no_saving_whether_it_dies_or_goes_on() {
    let project = Project::with_script(SKIPPING);
    project.write("cases/a.yaml", "steps: [script: {path: ../train.py, gpu: t4}]");
    check(&project, "--bless", &[("MIB", "1000")], 0);
    let died = check(&project, "--max-increase 2%", &[("MIB", "20000")], 1);
    assert!(died.contains("it now does not fit"), "{died}");
    let went_on = check(&project, "--max-increase 2%", &[("MIB", "20000"), ("CATCH", "")], 1);
    assert!(went_on.contains("3 out-of-memory errors"), "{went_on}");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_variable_that_moves_a_scripts_memory_is_named() {
    let project = Project::with_script("x = torch.randn(512, 512, device='cuda'); x @ x");
    project.write("cases/a.yaml", "steps: [script: {path: ../train.py}]");
    check(&project, "--bless", &[], 0);
    let text = check(&project, "", &[("CUBLAS_WORKSPACE_CONFIG", ":4096:8")], 1);
    assert!(text.contains("likely cause: `CUBLAS_WORKSPACE_CONFIG`"), "{text}");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_script_that_stops_training_is_no_saving() {
    let project = Project::with_script(
        "weight = torch.zeros(1 << 20, device='cuda', requires_grad=True)
optimizer = torch.optim.Adam([weight])
for _ in range(int(os.environ['BATCHES'])):
    weight.sum().backward(); optimizer.step()",
    );
    project.write("cases/a.yaml", "steps: [script: {path: ../train.py}]");
    check(&project, "--bless", &[("BATCHES", "1")], 0);
    let text = check(&project, "--max-increase 2%", &[("BATCHES", "0")], 1);
    assert!(text.contains("its optimizer no longer takes a step"), "{text}");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_late_evaluation_that_grows_fails_the_gate() {
    let script =
        |mib: u64| hasty(&format!("for e in range(10**4):\n    step()\n    if e > 5000 and e % 10 == 0: take({mib})"));
    let project = Project::with_script(&script(1));
    project.write("cases/a.yaml", "steps: [script: {path: ../train.py}]");
    let check =
        |options: &str, status| Ran::of(&mut project.with_python(project.memspec(options))).with_status(status).out;
    check("check --bless", 0);
    project.write("train.py", Project::with_script(&script(100_000)).read("train.py"));
    assert!(check("check", 1).contains("fits: expected true, found false"));
}
