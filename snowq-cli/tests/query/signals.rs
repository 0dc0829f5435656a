//! Commands that are interrupted, or run out of disk or memory.

#![cfg(unix)]

use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::Folder;

/// Pairs every row with every other, which takes hours.
const ENDLESS: &str = "let u = t; t.join(u, t.size * 0 == u.size * 0).select(t.ts, other = u.ts)";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.answer(&["generate", "--rows", "50000", "--output", "t.csv"], "");
    folder.write("out.csv", "earlier");
    folder
}

fn assert_is_untouched(folder: &Folder) {
    assert_eq!(fs::read(folder.0.path().join("out.csv")).unwrap(), b"earlier");
    assert_eq!(folder.0.path().read_dir().unwrap().count(), 3);
}

/// Sends `signal` to `child`, which is to die of it in silence.
fn assert_dies(mut child: Child, signal: i32) {
    // Waiting would close its input.
    let _input = child.stdin.take();
    let kill = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.signal(), &*output.stderr), (Some(signal), &b""[..]));
}

#[test]
#[cfg(target_os = "linux")]
fn a_signal_leaves_the_output_as_it_was() {
    let folder = folder();
    for signal in [2, 15, 9] {
        let mut command = folder.command(&["query", ENDLESS, "t.csv", "--output", "out.csv"], "");
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let files = format!("/proc/{}/fd", child.id());
        let is_new = |file: fs::DirEntry| {
            let is_other = |path: std::path::PathBuf| !path.ends_with("t.csv");
            fs::read_link(file.path()).is_ok_and(is_other)
                && fs::metadata(file.path()).is_ok_and(|file| file.len() > 100_000)
        };
        let is_writing = || fs::read_dir(&files).unwrap().flatten().any(is_new);
        while child.try_wait().unwrap().is_none() && !is_writing() {
            std::thread::sleep(Duration::from_millis(5));
        }
        assert_dies(child, signal);
        assert_is_untouched(&folder);
    }
}

#[test]
fn ctrl_c_ends_the_wait_for_standard_input() {
    let folder = folder();
    let mut command = folder.command(&["query", "stdin", "-", "--output", "out.csv"], "");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the command is reading by the time it is written.
    child.stdin.as_mut().unwrap().write_all(&b"1\n".repeat(1 << 20)).unwrap();
    assert_dies(child, 2);
    assert_is_untouched(&folder);
}

#[test]
fn a_disk_that_fills_with_the_output_or_with_spills_is_an_error() {
    let folder = folder();
    for (query, cause) in
        [("t", "out.csv: "), ("t.sort(bid).offset(49999)", "cannot spill to this folder")]
    {
        let mut limited = Command::new("sh");
        limited.args(["-c", "ulimit -f 64 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_snowq")]);
        limited.args(["query", query, "t.csv", "--memory-limit", "1M", "--output", "out.csv"]);
        let output = limited.current_dir(folder.0.path()).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains(cause), "{output:?}");
        assert_is_untouched(&folder);
    }
}

#[test]
fn a_query_that_cannot_spill_names_the_flag() {
    let query = "t.select(r = rank().order_by(bid))";
    let (code, message) = folder().refusal(&["query", query, "t.csv", "--memory-limit", "64K"], "");
    assert!(
        code == 1 && message.contains("help: ") && message.contains("--memory-limit"),
        "{message}"
    );
}
