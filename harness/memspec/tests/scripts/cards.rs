//! Each card: what runs on it, what NVML says of it, and who is blamed when it fails.

use std::collections::BTreeMap;

use memspec::gpu::Gpu;

use crate::{Project, measure, project::Ran};

#[test]
#[ignore = "needs PyTorch"]
fn a_broad_sample_of_operations_runs_on_every_architecture() {
    let cards = BTreeMap::from_iter(Gpu::all().map(Gpu::profile).map(|card| (card.capability, &card.name)));
    for name in cards.values() {
        let report =
            Project::new(&[("train.py", include_str!("cards/operations.py"))]).measure(&format!("--gpu {name}"));
        assert_eq!(report.json["verdict"], "fits", "{name}: {}\n{}", report.json["reason"], report.err);
        // cuDNN says so only here, and goes on without the plans that it would have compiled.
        assert!(!report.err.contains("undefined symbol"), "{name}: {}", report.err);
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn nvml_tells_the_true_memory_of_an_idle_card() {
    Project::new(&[("train.py", include_str!("cards/monitor.py"))]).measure("--gpu t4").fits_with_peak(1024);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_card_that_pytorch_has_no_code_for_is_told_as_that() {
    let on = |card: &str, built: &str| {
        let script = format!("import torch\ntorch.cuda.get_arch_list = {built:?}.split\ntorch.ones(1, device='cuda')");
        Project::new(&[("train.py", &script)]).measure(&format!("--gpu {card}"))
    };
    on("rtx-5090", "sm_86 sm_90").is_unknown("has no code for the NVIDIA GeForce RTX 5090 (sm_120)");
    on("rtx-5090", "sm_86 compute_90").is("fits");
}

#[test]
#[ignore = "needs PyTorch"]
fn what_the_simulation_could_not_do_is_no_fault_of_the_script() {
    let outcome = |body: &str| {
        let project = Project::with_script(body);
        project.write("case.yaml", "steps: [script: {path: train.py}]");
        let out = Ran::of(&mut project.with_python(project.memspec("check case.yaml --format json"))).out;
        serde_json::from_str::<serde_json::Value>(&out).unwrap()["cases"][0].take()
    };
    let case = outcome("import ctypes; ctypes.CDLL('libcuda.so.1').cuArrayCreate");
    assert!(case["outcome"] == "unsupported" && case.to_string().contains("the simulated GPU could not"), "{case}");
    assert_eq!(outcome("loss + torch.ones(2)[3]")["outcome"], "failed");
    measure("os.abort()").is_unknown("the simulated GPU could not");
}
