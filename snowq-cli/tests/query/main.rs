//! The commands, run as a user runs them.

mod formats;
mod rust;
mod screen;
mod signals;
mod summarize;

use std::fs;
use std::io::{Seek, Write};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const SALES: &str =
    "zip,city,units,day\n01234,\"A \"\"B\"\"\",3,2024-01-31\n99999,,NA,\n01234,C,4,\n";

/// A folder that holds `sales-2024.v1.csv`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("sales-2024.v1.csv", SALES);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn command(&self, arguments: &[&str], input: &str) -> Command {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_snowq"));
        command.args(arguments).current_dir(self.0.path()).stdin(stdin);
        command
    }

    fn answer(&self, arguments: &[&str], input: &str) -> String {
        let output = self.command(arguments, input).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn refusal(&self, arguments: &[&str], input: &str) -> (i32, String) {
        let Output { status, stdout, stderr } = self.command(arguments, input).output().unwrap();
        assert_eq!(stdout, b"");
        (status.code().unwrap(), String::from_utf8(stderr).unwrap())
    }
}

#[test]
fn a_plan_gives_the_rows_of_its_query() {
    let folder = Folder::new();
    let text = "sales_2024.filter(units > 0).group_by(zip).aggregate(n = count(), u = sum(units))";
    let plan = folder.answer(&["plan", text, "sales-2024.v1.csv"], "");
    assert_eq!(folder.answer(&["query", text, "sales-2024.v1.csv"], ""), "zip,n,u\n01234,2,7\n");
    assert_eq!(folder.answer(&["run", "-"], &plan), "zip,n,u\n01234,2,7\n");

    folder.write("plan.json", &plan);
    let other = folder
        .answer(&["run", "plan.json", "--table", "sales_2024=-"], "day,zip,city,units\n,5,,1");
    assert_eq!(other, "zip,n,u\n5,1,1\n");
}

#[test]
fn each_format_keeps_the_values() {
    let folder = Folder::new();
    let text = "stdin.filter(city != \"C\" || units.is_none()).select(city, day, x = units / 0)";
    let answer = |format| folder.answer(&["query", text, "-", "--format", format], SALES);
    let rows = [
        r#"{"city":"A \"B\"","day":"2024-01-31","x":"inf"}"#,
        r#"{"city":null,"day":null,"x":null}"#,
    ];
    assert_eq!(answer("jsonl"), rows.join("\n") + "\n");
    assert_eq!(answer("json"), format!("[\n{}\n]\n", rows.join(",\n")));
    assert_eq!(answer("csv"), "city,day,x\n\"A \"\"B\"\"\",2024-01-31,inf\n,,\n");
    assert!(answer("table").ends_with("(2 rows)\n"));
    assert_eq!(folder.answer(&["query", "stdin", "-", "--format=json"], "a\n"), "[]\n");

    assert_eq!(folder.answer(&["query", text, "-", "--output", "out.jsonl"], SALES), "");
    assert_eq!(fs::read_to_string(folder.0.path().join("out.jsonl")).unwrap(), answer("jsonl"));
}

#[test]
fn a_plan_keeps_the_flags_for_reading() {
    let folder = Folder::new();
    folder.write("q.snowq", "// Everything.\nt");
    folder.write("data.txt", "title\n1\t2\t3,5\n-9\t4\t6\n");
    let flags = "--file q.snowq --table t=data.txt --skip-rows 1 --no-header --delimiter tab \
        --null -9 --schema t.column_1:double,*:string";
    let run =
        |command| folder.answer(&Vec::from_iter([command].into_iter().chain(flags.split(' '))), "");
    let expected = "column_1,column_2,column_3\n1.0,2,\"3,5\"\n,4,6\n";
    assert_eq!(run("query"), expected);
    assert_eq!(folder.answer(&["run", "-"], &run("plan")), expected);
}

#[test]
fn a_mistake_is_underlined() {
    let (code, message) =
        Folder::new().refusal(&["query", "stdin\n  .filter(unit > 1)", "-"], SALES);
    let lines = Vec::from_iter(message.lines().map(str::trim_end));
    assert_eq!(code, 2);
    assert_eq!(lines[..2], ["error: there is no column named `unit`", " --> query:2:11"]);
    assert!(message.contains("2 |   .filter(unit > 1)\n  |           ^^^^\n"), "{message}");
    assert_eq!(lines.last(), Some(&"  = help: did you mean `units`?"));
}

#[test]
fn each_refusal_names_its_cause() {
    let folder = Folder::new();
    let deep = format!("stdin.filter({}true)", "!".repeat(5000));
    for (arguments, input, code, cause) in [
        (&["query", "t"][..], "", 2, "there is no table"),
        (&["query", "", "-"], SALES, 2, "the query is empty"),
        (&["query", "stdin\u{1b}[2J", "-"], SALES, 2, "not Rust syntax"),
        (&["query", "SELECT * FROM stdin", "-"], SALES, 2, "not SQL"),
        (&["query", &deep, "-"], SALES, 2, "deep"),
        (&["query", "t", "t.csv"], "", 1, "t.csv: "),
        (&["query", "t", "a/t.csv", "b/t.csv"], "", 2, "two tables are named `t`"),
        (&["query", "--file", "-", "-"], "", 2, "only once"),
        (&["query", "stdin", "-", "--schema", "zap:string"], SALES, 2, "\"zap\""),
        (&["query", "stdin", "-", "--schema", "city:int64"], SALES, 1, "line 2, column \"city\""),
        (&["query", "stdin", "-", "--output", "out.xls"], SALES, 2, "--format"),
        (&["query", "stdin.aggregate(n = count())", "-"], "a,b\n1\n", 1, "line 2"),
        (&["run", "-"], r#"{"version": 1, "from": 5}"#, 2, "$.from: expected a string"),
    ] {
        let found = folder.refusal(arguments, input);
        assert!(found.0 == code && found.1.contains(cause), "{cause}: {found:?}");
        assert!(!found.1.contains('\u{1b}'));
    }
}

#[test]
fn explain_and_profile_show_the_operators() {
    let (folder, text) = (Folder::new(), "stdin.filter(units > 3).select(zip)");
    let tree = "Project [zip]\n└─ Filter units > 3\n   └─ Scan stdin [zip, units]\n";
    assert_eq!(folder.answer(&["query", text, "-", "--explain"], SALES), tree);
    let scalar = "let all = stdin.aggregate(top = max(units)); stdin.filter(units == all.top)";
    let tree = folder.answer(&["query", scalar, "-", "--explain"], SALES);
    assert!(tree.starts_with("Scalars [$0 = top]") && tree.contains("units == $0"), "{tree}");
    let output = folder.command(&["query", text, "-", "--profile"], SALES).output().unwrap();
    let profile = String::from_utf8(output.stderr).unwrap();
    let names = Vec::from_iter(profile.lines().filter_map(|line| line.split(' ').next()));
    assert_eq!(names.join(" "), "operator Plan CsvInfer CsvScan Filter Project Write sum total");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let folder = Folder::new();
    let mut command = folder.command(&["query", "stdin", "-"], &"some text\n".repeat(100_000));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
