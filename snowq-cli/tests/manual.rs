//! The commands in the README and in `docs/`, run as a reader would type them.
//!
//! Each page has a folder of its own with a copy of `data/`, so a command can read what an earlier
//! one wrote. Of an `sh` block, the commands that call `snowq` are run. Of a `console` block, every
//! `$ command` but `cargo` is run, and must print the lines below it on a terminal of 100 columns.

// The terminal comes from util-linux's `script`.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

struct Example {
    command: String,
    shown: Option<String>,
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = files_in(&root().join("docs"));
    docs.filter(|path| path.extension() == Some("md".as_ref())).chain([root().join("README.md")])
}

/// `first` and as many `later` lines as the shell would ask for.
fn whole_command<'a>(first: &str, later: &mut impl Iterator<Item = &'a str>) -> String {
    let mut command = first.to_owned();
    loop {
        let check = Command::new("bash").args(["-nc", &command]).output().unwrap();
        if check.stderr.is_empty() && !command.ends_with('\\') {
            return command;
        }
        command = format!("{command}\n{}", later.next().expect(&command));
    }
}

fn examples(page: &str) -> Vec<Example> {
    let mut examples = Vec::new();
    for block in page.split("\n```").skip(1).step_by(2) {
        let mut lines = block.lines().peekable();
        let language = lines.next();
        while let (Some("sh" | "console"), Some(line)) = (language, lines.next()) {
            let prompted = line.strip_prefix("$ ");
            assert_eq!(prompted.is_some(), language == Some("console"), "the prompt of `{line}`");
            let command = whole_command(prompted.unwrap_or(line), &mut lines);
            let output = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with("$ ")));
            let shown = prompted.map(|_| Vec::from_iter(output).join("\n"));
            let calls_snowq = command.split('|').any(|part| part.trim().starts_with("snowq "));
            if calls_snowq || shown.is_some() && !command.starts_with("cargo ") {
                examples.push(Example { command, shown });
            }
        }
    }
    examples
}

/// What is wrong with `example`, when it is run in `folder`.
fn failure(Example { command, shown }: &Example, folder: &Path) -> Option<String> {
    let programs = Path::new(env!("CARGO_BIN_EXE_snowq")).parent().unwrap();
    let script = format!("stty cols 100 rows 50; set -o pipefail\n{command}");
    let output = Command::new("script")
        .args(["--quiet", "--return", "--command", &script, "/dev/null"])
        .current_dir(folder)
        .env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()))
        .env("HOME", folder)
        .envs([("SHELL", "bash"), ("TERM", "dumb"), ("NO_COLOR", "1")])
        .stdin(Stdio::null())
        .output()
        .expect("`script` is installed");
    let tidy = |text: &str| Vec::from_iter(text.trim_end().lines().map(str::trim_end)).join("\n");
    let here = folder.canonicalize().unwrap();
    let printed =
        String::from_utf8_lossy(&output.stdout).replace(here.to_str().unwrap(), "PATH/TO/SNOWQ");
    let printed = tidy(&printed);
    // A page may show an error. A closed pipe, as in `cat .. | head`, is none.
    let shows_error = shown.as_ref().is_some_and(|shown| shown.starts_with("error"));
    let succeeded = matches!(output.status.code(), Some(0 | 141));
    let is_right = succeeded != shows_error && shown.as_ref().is_none_or(|it| tidy(it) == printed);
    (!is_right).then(|| format!("$ {command}\n{printed}\n({})", output.status))
}

#[test]
fn every_command_in_the_manual_does_what_the_page_says() {
    let (mut count, mut failures) = (0, Vec::new());
    for page in pages() {
        let folder = tempfile::tempdir().unwrap();
        let data = folder.path().join("data");
        fs::create_dir(&data).unwrap();
        for file in files_in(&root().join("data")) {
            fs::copy(&file, data.join(file.file_name().unwrap())).unwrap();
        }
        for example in examples(&fs::read_to_string(&page).unwrap()) {
            count += 1;
            let failure = failure(&example, folder.path());
            failures.extend(failure.map(|failure| format!("{}:\n{failure}", page.display())));
        }
    }
    assert!(count > 0, "the manual has no commands");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let library = fs::read_to_string(root().join("src/lib.rs")).unwrap();
    for page in pages().filter(|page| fs::read_to_string(page).unwrap().contains("```rust\n")) {
        let inclusion =
            format!("include_str!(\"../{}\")", page.strip_prefix(root()).unwrap().display());
        assert!(library.contains(&inclusion), "src/lib.rs lacks `{inclusion}`");
    }
}
