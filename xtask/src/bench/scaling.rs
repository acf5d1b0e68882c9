//! How the time and the resident memory of `memspec check` grow with ten times the input.

use std::{
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use memspec::{suite, units::grouped};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use xshell::Shell;

/// What a process took.
pub struct Cost {
    pub seconds: f64,
    /// The highest of samples a millisecond apart.
    pub resident_bytes: u64,
}

pub fn measure(shell: &Shell) -> Result<String> {
    let memspec = crate::release_binary(shell)?;
    let scratch = shell.create_temp_dir()?;
    let corpus = super::CORPUS.map(|folder| shell.current_dir().join(folder));
    let mut files: Vec<_> = suite::load(&corpus)?.into_iter().map(|case| case.file).collect();
    files.dedup();
    let texts = files.iter().map(std::fs::read_to_string).collect::<Result<Vec<String>, _>>()?;

    let mut table = String::from(
        "| Input | Steps | Seconds | Peak resident MiB | Time grew | Memory grew |\n|---|--:|--:|--:|--:|--:|\n",
    );
    let copies = |count| std::iter::repeat_n(&texts, count).flatten().cloned().collect::<Vec<_>>();
    let pairs = [
        [("corpus", copies(1)), ("corpus x 10", copies(10))],
        [("one case", vec![program(0, 100_000)]), ("one case x 10", vec![program(0, 1_000_000)])],
    ];
    for pair in pairs {
        let mut first: Option<Cost> = None;
        for (label, texts) in pair {
            let folder = scratch.path().join(label);
            texts
                .iter()
                .enumerate()
                .try_for_each(|(number, text)| shell.write_file(folder.join(format!("{number}.yaml")), text))?;
            let steps: usize = suite::load(std::slice::from_ref(&folder))?.iter().map(|case| case.steps.len()).sum();
            let cost = best_of_three(Command::new(&memspec).arg("check").arg(&folder))?;
            let growth = first.as_ref().map_or(" | ".into(), |first| {
                format!(
                    "{:.1}x | {:.1}x",
                    cost.seconds / first.seconds,
                    cost.resident_bytes as f64 / first.resident_bytes as f64
                )
            });
            table += &format!(
                "| {label} | {} | {:.2} | {} | {growth} |\n",
                grouped(steps as u64),
                cost.seconds,
                cost.resident_bytes >> 20
            );
            first = Some(cost);
        }
    }
    Ok(table)
}

/// Allocations, views and frees that leave ever more names alive and ever more holes between their blocks.
fn program(number: usize, steps: usize) -> String {
    let step = |index: usize| match (index / 5, index % 5) {
        (round, 0) => format!("  - alloc: {{out: hole{round}, bytes: {}}}\n", 1 + round * 7919 % 4096),
        (round, 1) => {
            format!("  - zeros: {{out: kept{round}, shape: [16, 16], device: cuda}}\n    expect: {{nbytes: 1024}}\n")
        }
        (round, 2) => format!("  - transpose: {{out: view, of: kept{round}, dim0: 0, dim1: 1}}\n"),
        (_, 3) => "  - contiguous: {out: copy, of: view}\n".into(),
        (round, _) if round % 2 == 0 => format!("  - del: hole{}\n", round / 2),
        _ => "  - inspect: copy\n".into(),
    };
    format!("---\nname: generated-{number}\nsteps:\n{}", (0..steps).map(step).collect::<String>())
}

pub fn best_of_three(command: &mut Command) -> Result<Cost> {
    let costs = (0..3).map(|_| cost_of(command)).collect::<Result<Vec<_>>>()?;
    Ok(costs.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("there are three"))
}

pub fn cost_of(command: &mut Command) -> Result<Cost> {
    let (mut system, mut resident_bytes, start) = (System::new()?, 0, Instant::now());
    let mut child = command.stdout(Stdio::null()).spawn()?;
    let pid = Pid::from_u32(child.id());
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{command:?} failed");
            return Ok(Cost { seconds: start.elapsed().as_secs_f64(), resident_bytes });
        }
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        resident_bytes = resident_bytes.max(system.process(pid).map_or(0, |process| process.memory()));
        thread::sleep(Duration::from_millis(1));
    }
}
