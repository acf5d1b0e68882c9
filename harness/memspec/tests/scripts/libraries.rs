//! The libraries that people train with.

use std::{fs, path::Path};

use memspec::simgpu::Runtime;

use crate::{Project, Report, measure, project::Ran};

fn project(script: &str) -> Project {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scripts/libraries").join(script);
    let last_words = "\nprint('peaks', torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())\n";
    Project::new(&[("train.py", &(fs::read_to_string(file).unwrap() + last_words))])
}

/// For a script whose memory depends on no value: the probe must not change a byte of it.
pub fn agrees_with_bare_pytorch(script: &str) -> Report {
    let (project, runtime) = (project(script), Runtime::unpack().unwrap());
    let report = project.measure("");
    let device = report.is("fits").device();
    let mut bare = project.with_python(project.command("python3", "train.py"));
    runtime.apply(&mut bare);
    let peaks = format!("peaks {} {}\n", device["peak_allocated"], device["peak_reserved"]);
    let out = Ran::of(&mut bare).with_status(0).out;
    assert!(out.ends_with(&peaks), "{out} but {peaks}");
    report
}

#[test]
#[ignore = "needs PyTorch"]
fn mixed_precision_with_checkpointing_and_a_scaler() {
    agrees_with_bare_pytorch("scaler.py").assumes("values are finite");
}

#[test]
#[ignore = "needs PyTorch"]
fn convolutions_from_loader_workers_are_approximate_where_a_real_card_would_time_them() {
    agrees_with_bare_pytorch("convolutions.py").is_approximate("cudnn.benchmark").is_approximate("batch normalisation");
}

#[test]
#[ignore = "needs PyTorch"]
fn lightning() {
    agrees_with_bare_pytorch("lightning_module.py");
}

#[test]
#[ignore = "needs PyTorch"]
fn accelerate() {
    agrees_with_bare_pytorch("accelerator.py");
}

#[test]
#[ignore = "needs PyTorch"]
fn the_trainer_with_lora_evaluates_logs_and_saves() {
    let project = project("trainer_lora.py");
    let report = project.measure("");
    assert!(report.is("fits").json["scratch"]["files"].to_string().contains("adapter_model.safetensors"));
    assert!(report.err.contains("eval_loss") && !project.path("out").exists());
}

#[test]
#[ignore = "needs PyTorch"]
fn generation_runs_to_its_length_with_or_without_beams() {
    let project = project("generation.py");
    for beams in [1, 4] {
        let report = project.measure_command(&format!("-- python3 train.py {beams}"));
        assert!(report.is("fits").err.contains("peaks"), "{}", report.err);
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn a_mixture_of_experts_is_measured_with_all_tokens_on_the_same_experts() {
    // An expert that gets all 1,024 tokens holds a row of 2 x 4,096 floats for each: 32 MiB.
    let script = include_str!("libraries/mixture_experts_measured.py");
    let report = measure(script);
    let (greatest, trials) = (report.is("fits").device()["peak_allocated"].as_u64().unwrap(), &report.json["trials"]);
    assert!(greatest - trials["least_allocated"].as_u64().unwrap() > 16 << 20, "{trials}");
    assert!(trials["lines"].to_string().contains("modeling_mixtral.py"), "{trials}");
}
