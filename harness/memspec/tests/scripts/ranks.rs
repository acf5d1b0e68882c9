//! Distributed jobs.

use serde_json::{Value, json};

use super::{MIB, Project, Report};

/// Every rank has `me`, `world`, `dist` and `take(mib)`, in four lines.
pub const PRELUDE: &str = "import os, torch, torch.distributed as dist
torch.cuda.set_device(int(os.environ['LOCAL_RANK'])); dist.init_process_group('nccl')
me, world = dist.get_rank(), dist.get_world_size()
take = lambda mib: torch.empty(mib << 20, dtype=torch.uint8, device='cuda')
";

fn job(body: &str) -> Project {
    Project::new(&[("train.py", &format!("{PRELUDE}{body}\n"))])
}

impl Report {
    /// The row that stands for a rank.
    #[track_caller]
    pub fn rank(&self, rank: u64) -> &Value {
        let mut rows = self.json["devices"].as_array().unwrap().iter();
        rows.find(|row| row["ranks"].as_array().unwrap().contains(&json!(rank)))
            .unwrap_or_else(|| panic!("{}", self.json))
    }

    #[track_caller]
    pub fn mib_of(&self, rank: u64) -> u64 {
        self.rank(rank)["peak_allocated"].as_u64().unwrap() / MIB
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn values_and_objects_cross_every_collective_on_each_backend() {
    let project = Project::new(&[("each.py", include_str!("ranks/collectives.py"))]);
    for command in [
        "torchrun --nproc-per-node 3 each.py nccl cuda",
        "env TORCH_DIST_USE_NCCL2=0 torchrun --nproc-per-node 2 each.py nccl cuda",
        "torchrun --nproc-per-node 2 each.py gloo cpu",
    ] {
        let report = project.measure_command(&format!("-- {command}"));
        assert_eq!(report.is("fits").json["trials"]["count"], 1, "no value is made up");
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn each_way_of_training_leaves_a_rank_its_share_of_the_weights() {
    let ways = [
        ("ddp", 16),
        ("zero", 16),
        ("fsdp1", 4),
        ("fsdp1-hybrid", 8),
        ("fsdp1-offload", 0),
        ("fsdp2", 4),
        ("fsdp2-hybrid", 8),
        ("fsdp2-offload", 0),
        ("tensor", 4),
        ("two-ways", 4),
        ("saved", 4),
        ("pipeline", 4),
    ];
    let (project, names) = (Project::new(&[("each.py", include_str!("ranks/strategies.py"))]), ways.map(|way| way.0));
    let report = project.measure_command(&format!("-- torchrun --nproc-per-node 4 each.py {}", names.join(" ")));
    for (way, mib) in ways {
        assert!(
            report.is("fits").err.contains(&format!("{way} on rank 3 holds {}\n", mib * MIB)),
            "{way}\n{}",
            report.err
        );
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn a_pipeline_does_not_fit_if_its_last_stage_alone_does_not() {
    // The logits of one microbatch take 512 x 131,072 x 4 bytes, which is 256 MiB, and the loss as much again.
    let project = job(include_str!("ranks/pipeline_does_not.py"));
    let report = project.measure_command("--capacity 500MiB -- torchrun --nnodes 8 --nproc-per-node 8 train.py");
    let fits = [0, 31, 32, 63].map(|rank| report.is("does_not_fit").rank(rank)["fits"].clone());
    assert_eq!(fits, [true, true, false, false]);
    assert!(report.mib_of(31) < 100);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_rank_that_the_script_singles_out_is_run_and_has_a_row_and_a_snapshot() {
    let project = job("ODD = world // 2 + 5
kept = take(300 if me == ODD else 100)
dist.all_reduce(total := torch.tensor(me, device='cuda'))
assert total.item() == 511 * 512 // 2");
    let launcher = "torchrun --nnodes 1:99 --nproc-per-node 8 --rdzv-backend c10d --rdzv-endpoint head.invalid:29400";
    let report = project.measure_command(&format!("--gpus 512 --snapshot job.pickle -- {launcher} train.py"));
    assert_eq!(report.is("fits").json["job"]["ranks"], json!([0, 1, 261, 511]));
    assert_eq!([0, 262, 261, 511].map(|rank| report.mib_of(rank)), [100, 100, 300, 100]);
    assert_eq!(report.json["blocked"], json!([]));
    let replayed = project.json("replay job.rank261.pickle", 0);
    assert_eq!(replayed["devices"][0]["peak_allocated"], report.rank(261)["peak_allocated"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn ranks_that_should_be_alike_and_are_not_are_all_run() {
    let report =
        job("kept = take(100 + 10 * pow(3, me, 7))").measure_command("-- torchrun --nproc-per-node 5 train.py");
    assert_eq!([0, 1, 2, 3, 4].map(|rank| report.is("fits").mib_of(rank)), [110, 130, 120, 160, 140]);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_collective_that_can_never_complete_is_unknown_with_its_line() {
    let cases = [
        (
            "if me: dist.all_reduce(take(2))",
            "rank 1's all_reduce of 2,097,152 bytes at train.py:5 waits for rank 0, which ended",
        ),
        ("dist.recv(take(2), 1 - me)\ndist.send(take(2), 1 - me)", "at train.py:5 waits for rank 0"),
    ];
    for (body, words) in cases {
        job(body).measure_command("-- torchrun --nproc-per-node 2 train.py").is_unknown(words);
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn ranks_skip_the_same_rounds_though_one_has_more_to_do() {
    let project = job(include_str!("ranks/ranks_skip_same.py"));
    let report = project.measure_command("-- torchrun --nproc-per-node 2 train.py");
    assert!(report.is("fits").mib_of(1) >= 200 && report.json["skipped"] != json!([]));
}

#[test]
#[ignore = "needs PyTorch"]
fn the_contexts_that_other_ranks_leave_on_card_0_can_fill_it() {
    let script = format!("import torch; torch.cuda.mem_get_info()\n{PRELUDE}kept = take(1000)");
    let project = Project::new(&[("train.py", &script)]);
    let report = project.measure_command("--capacity 4GiB -- torchrun --nproc-per-node 8 train.py");
    let context = report.json["simulated_gpu"]["context"].as_u64().unwrap();
    assert!(7 * context + 1000 * MIB > 4096 * MIB);
    assert_eq!([0, 5].map(|rank| &report.is("does_not_fit").rank(rank)["occupied"]), [7 * context, 0]);
    assert_eq!([0, 5].map(|rank| &report.rank(rank)["fits"]), [false, true]);
}
