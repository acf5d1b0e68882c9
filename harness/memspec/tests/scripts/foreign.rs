//! Kernels that are not PyTorch's: what they take, and which known values they leave known.

use crate::{MIB, Project, measure, run_through, use_made_up_values};

/// `kept` and `written` are known, and the kernels below change only the second.
const KNOWN: &str =
    "kept, written = torch.arange(64, device='cuda'), torch.ones(64, device='cuda', dtype=torch.int32)\n";
const TRITON: &str = "import triton, triton.language as tl
@triton.jit
def copy(source, destination): tl.store(destination + tl.arange(0, 64), tl.load(source + tl.arange(0, 64)))
copy[(1,)](kept, written)\n";
const NVRTC: &str = "os.environ['CUDA_HOME'] = sys.prefix
fill = torch.cuda._compile_kernel('extern \"C\" __global__ void fill(int* x, int n) { x[n] = n; }', 'fill')
fill(grid=(1, 1, 1), block=(1, 1, 1), args=[written, 3])\n";
const GRAPH: &str = "graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph): written.add_(kept[1])
written.fill_(1)
graph.replay()\n";

#[test]
#[ignore = "needs PyTorch"]
fn a_kernel_makes_unknown_what_it_could_have_written_and_nothing_else() {
    let then = |last: &str| [TRITON, NVRTC, GRAPH].map(|launch| format!("{KNOWN}{launch}{last}"));
    let kept = run_through(&then("assert len(kept[kept > 53]) == 10").each_ref().map(String::as_str));
    kept.iter().for_each(|entry| assert!(entry["device"]["steering"]["last_use"].is_null(), "{entry}"));
    use_made_up_values(&then("int(written[3])").each_ref().map(String::as_str));
}

#[test]
#[ignore = "needs PyTorch"]
fn a_kernel_reaches_what_a_tensor_of_pointers_leads_to() {
    let script = "import triton, triton.language as tl
@triton.jit
def clear(table): tl.store(tl.load(table).to(tl.pointer_type(tl.int32)), 0)
clear[(1,)](torch.tensor([written.data_ptr()], device='cuda'))
int(written[0])";
    use_made_up_values(&[&format!("{KNOWN}{script}")]);
}

#[test]
#[ignore = "needs PyTorch"]
fn graphs_keep_their_memory_in_private_pools_unless_they_share_one() {
    let script = |pool: &str| {
        format!(
            "graphs, shared = [torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()], torch.cuda.graph_pool_handle()
for graph in graphs:
    with torch.cuda.graph(graph, pool={pool}): take(100).zero_()
    graph.replay()
torch.cuda.empty_cache()"
        )
    };
    let reserved =
        |entry: &serde_json::Value| entry["device"]["cards"][0]["stats"]["reserved"].as_u64().unwrap() / MIB / 10;
    assert_eq!(run_through(&[&script("None"), &script("shared")]).iter().map(reserved).collect::<Vec<_>>(), [20, 10]);
}

#[test]
#[ignore = "needs PyTorch"]
fn bitsandbytes_quantises_trains_and_pages_apart() {
    let script = include_str!("foreign/bitsandbytes_quantises_trains.py");
    // Adam's two moments take a byte for each weight.
    assert_eq!(measure(script).is("fits").device()["managed"], 8 * MIB);
}

#[test]
#[ignore = "needs PyTorch"]
fn ligers_fused_loss_never_holds_all_the_logits() {
    // They would take 8,192 x 32,768 x 4 bytes, or 1 GiB.
    let script = include_str!("foreign/ligers_fused_loss.py");
    Project::with_script(script).measure("--capacity 512MiB").is("fits");
}
