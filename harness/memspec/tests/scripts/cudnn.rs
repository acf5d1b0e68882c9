//! cuDNN's workspaces. The cases in `reports/real-gpu` hold their sizes to real cards.

use serde_json::json;

use crate::{MIB, Project, run_through};

#[test]
#[ignore = "needs PyTorch"]
fn a_convolution_takes_its_workspace_and_a_smaller_plan_when_memory_is_short() {
    // The input and the output take 256 MiB each. Tensor cores want both copied with the channels last.
    let project = Project::with_script(
        "x, w = (torch.empty(shape, device='cuda', dtype=torch.half) for shape in ((8, 256, 256, 256), (256, 256, 3, 3)))
torch.nn.functional.conv2d(x, w, padding=1)",
    );
    let peak = |options| {
        let report = project.measure(options);
        assert_eq!(report.is("fits").device()["approximate"], json!([]));
        report.device()["peak_allocated"].as_u64().unwrap() / MIB
    };
    assert!((1024..1040).contains(&peak("")));
    assert!((512..600).contains(&peak("--capacity 600MiB")));
}

#[test]
#[ignore = "needs PyTorch"]
fn attention_on_an_h100_takes_a_workspace_for_its_backward_pass() {
    // It sums the queries' gradient in float32, which is twice their 64 MiB, beside three gradients of 64.
    let script = include_str!("cudnn/attention_h100_workspace.py");
    assert_eq!(Project::with_script(script).measure("--gpu h100").is("fits").device()["approximate"], json!([]));
}

#[test]
#[ignore = "needs PyTorch"]
fn recurrent_layers_keep_at_least_their_gates_and_are_approximate() {
    let training = |layer: &str, gates: u32| {
        format!(
            "layer = torch.nn.{layer}.cuda()
assert len({{weight.untyped_storage().data_ptr() for weight in layer.parameters()}}) == 1
x = torch.randn(128, 32, 256, device='cuda')
before = torch.cuda.memory_allocated()
y, _ = layer(x)
assert torch.cuda.memory_allocated() - before >= y.nbytes + {gates} * x.nbytes
y.sum().backward()"
        )
    };
    let packed = "x = torch.nn.utils.rnn.pack_padded_sequence(torch.randn(5, 2, 8, device='cuda'), [5, 3])
torch.nn.LSTM(8, 8, proj_size=4).cuda().half().eval()(x.half())";
    let scripts = [
        &training("LSTM(256, 256, 2, dropout=0.5, bidirectional=True)", 4 * 2 * 2),
        &training("GRU(256, 256)", 3),
        &training("RNN(256, 256)", 1),
        packed,
    ];
    for entry in run_through(&scripts) {
        assert!(entry["approximate"].to_string().contains("recurrent"), "{entry}");
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn the_ctc_loss_is_approximate_with_its_labels_on_either_side() {
    let scripts = ["cpu", "cuda"].map(|side| {
        format!(
            "scores = torch.randn(50, 16, 20, device='cuda', requires_grad=True).log_softmax(2)
full = lambda length, value: torch.full((length,), value, dtype=torch.int32, device='{side}')
torch.nn.functional.ctc_loss(scores, full(160, 1), full(16, 50).cuda(), full(16, 10).cuda()).backward()"
        )
    });
    for entry in run_through(&scripts.each_ref().map(String::as_str)) {
        assert!(entry["approximate"].to_string().contains("CTC"), "{entry}");
    }
}

/// The least is what an H200 took, with cuDNN 9.19.
#[test]
#[ignore = "needs PyTorch"]
fn batch_normalisation_in_channels_last_takes_no_less_than_on_a_card() {
    let script = "x = torch.empty(64, 64, 112, 112, device='cuda', memory_format=torch.channels_last)
torch.nn.BatchNorm2d(64).cuda()(x)
assert 6_473_780 <= torch.cuda.max_memory_allocated() - 2 * x.nbytes < 8 << 20";
    Project::with_script(script).measure("--gpu h200").is("fits").is_approximate("batch normalisation");
}
