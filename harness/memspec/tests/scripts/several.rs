//! Several cards in one process.

use crate::Project;

#[test]
#[ignore = "needs PyTorch"]
fn the_runtime_has_cards_contexts_and_communicators_on_both_of_nccls_backends() {
    let project = Project::new(&[("train.py", include_str!("several/runtime.py"))]);
    for is_new in [0, 1] {
        let command = format!("-- env -u PYTHONPATH TORCH_DIST_USE_NCCL2={is_new} python3 train.py");
        let err = project.measure_command(&command).err;
        assert!(err.contains("all held"), "{err}");
    }
}
