//! Another process's resident memory.

use std::{thread, time::Duration};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

const PAUSE: Duration = Duration::from_millis(10);
const STEADY_READINGS: usize = 3;
const MAX_READINGS: usize = 200;

/// The bytes that a process has in memory, once they stop changing.
pub(super) fn settled(pid: u32) -> Result<u64, String> {
    let (mut system, pid) = (System::new().map_err(|error| error.to_string())?, Pid::from_u32(pid));
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    let mut readings = Vec::new();
    while readings.len() < MAX_READINGS {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, memory);
        let bytes = system.process(pid).ok_or_else(|| format!("there is no process {pid} to measure"))?.memory();
        readings.push(bytes);
        if readings.ends_with(&[bytes; STEADY_READINGS]) {
            return Ok(bytes);
        }
        thread::sleep(PAUSE);
    }
    Err("the resident memory did not settle".into())
}
