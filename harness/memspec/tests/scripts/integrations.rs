//! What the probe patches in other projects is there, and its absence is never the script's fault.

use crate::{Project, measure};

#[test]
#[ignore = "needs PyTorch"]
fn every_patch_applies_to_the_release_that_its_integration_names() {
    let report = Project::new(&[("train.py", include_str!("integrations/every.py"))]).measure("");
    assert_eq!(report.is("fits").device()["approximate"], serde_json::json!([]));
    // It needs CUDA's toolkit.
    assert_eq!(
        Vec::from_iter(report.err.lines().filter_map(|line| line.strip_prefix("not installed: "))),
        ["deepspeed"]
    );
}

#[test]
#[ignore = "needs PyTorch"]
fn a_private_name_that_pytorch_lacks_is_named_as_memspecs_problem() {
    measure("del torch._C._current_graph_task_id; take(1).zero_().float().fill_(1)")
        .is_unknown("memspec does not know this release");
    measure("del torch.cuda.memory._snapshot").is_unknown("_snapshot");
}
