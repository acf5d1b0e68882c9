//! Describes the machine that timings are taken on.

use sysinfo::System;

/// `AMD EPYC, 2 threads, 24 GiB, Linux (Debian GNU/Linux 12)`.
pub fn hardware() -> String {
    let Ok(mut system) = System::new() else { return "an unknown machine".into() };
    system.refresh_cpu_all();
    system.refresh_memory();
    let processor = system.cpus().first().map_or("an unknown processor", |cpu| cpu.brand().trim());
    let (threads, gib) = (system.cpus().len(), system.total_memory() as f64 / f64::from(1 << 30));
    format!("{processor}, {threads} threads, {gib:.0} GiB, {}", System::long_os_version().unwrap_or_default())
}
