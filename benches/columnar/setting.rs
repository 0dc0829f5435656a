//! What a reader needs to repeat a measurement, with nothing that identifies the machine.

use std::process::Command;

use sha2::{Digest, Sha256};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::report::Fact;
use crate::{Options, Result};

pub fn describe(options: &Options) -> Result<Vec<Fact>> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()))?;
    let cpu = system.cpus().first().map_or("unknown", |cpu| cpu.brand().trim());
    let os = System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned());
    // Under `cargo bench`, rustup gives child processes the toolchain that built this one.
    let compiler = Command::new("rustc").arg("--version").output()?.stdout;
    let hash = Sha256::digest(std::fs::read(std::env::current_exe()?)?);
    Ok(vec![
        ("Rows", options.rows.to_string()),
        ("Warm-ups", options.warm_ups.to_string()),
        ("Iterations", options.iterations.to_string()),
        ("CPU", cpu.to_owned()),
        ("Cores", std::thread::available_parallelism()?.to_string()),
        ("OS", format!("{os}, {}", std::env::consts::ARCH)),
        ("Compiler", String::from_utf8(compiler)?.trim().to_owned()),
        ("SHA-256 of the binary", hash.iter().map(|byte| format!("{byte:02x}")).collect()),
    ])
}
