//! Files of every format, in and out.

use std::fs;
use std::process::Stdio;

use super::{Folder, SALES};

const NESTED: &str = "{\"id\":1,\"tags\":[\"a\"]}\n{\"id\":2,\"tags\":[]}\n";

#[test]
fn every_command_reads_what_each_extension_writes() {
    let folder = Folder::new();
    let text = "t.select(zip, city, units)";
    let expected = folder.answer(&["query", text, "--table=t=-"], SALES);
    for name in ["t.parquet", "t.arrow", "t.FEATHER", "t.ipc", "t.jsonl", "t.ndjson", "t.csv"] {
        folder.answer(&["query", text, "--table=t=-", "-o", name], SALES);
        // The input is replaced only once it has been read.
        folder.answer(&["query", "t", name, "-o", name], "");
        assert_eq!(folder.answer(&["query", "t", name], ""), expected, "{name}");
        let plan = folder.answer(&["plan", "t", name], "");
        assert_eq!(folder.answer(&["run", "-"], &plan), expected, "{name}");
        assert!(folder.answer(&["summarize", name], "").contains("units,Int64,1,2,3,4,3.5,"));
        assert!(folder.answer(&["schema", name], "").contains("pub units: Option<i64>,"));

        let mut piped = folder.command(&["query", "stdin", "-"], "");
        piped.stdin(fs::File::open(folder.0.path().join(name)).unwrap());
        assert_eq!(piped.output().unwrap().stdout, expected.as_bytes(), "{name}");
    }
    let widened = ["query", "t.select(units)", "t.parquet", "--schema", "units:double"];
    assert_eq!(folder.answer(&widened, ""), "units\n3.0\n\n4.0\n");
}

#[test]
fn a_column_that_cannot_be_read_matters_only_where_it_is_used() {
    let folder = Folder::new();
    folder.write("t.jsonl", NESTED);
    for text in ["t.select(id)", "t.drop(tags)"] {
        assert_eq!(folder.answer(&["query", text, "t.jsonl"], ""), "id\n1\n2\n");
        let plan = folder.answer(&["plan", text, "t.jsonl"], "");
        assert_eq!(folder.answer(&["run", "-"], &plan), "id\n1\n2\n");
    }
    for command in ["query", "plan"] {
        for text in ["t", "t.filter(tags > 1)"] {
            let (_, message) = folder.refusal(&[command, text, "t.jsonl"], "");
            assert!(message.contains("\"tags\"") && message.contains("cannot read"), "{message}");
        }
    }
    assert!(folder.answer(&["schema", "t.jsonl"], "").contains("// \"tags\" is left out"));
    let summary = folder.command(&["summarize", "t.jsonl"], "").output().unwrap();
    assert!(summary.status.success() && summary.stderr.starts_with(b"note: \"tags\" is left out"));
}

#[test]
fn what_would_be_ignored_or_mislead_is_refused() {
    let folder = Folder::new();
    folder.write("t.jsonl", NESTED);
    fs::create_dir(folder.0.path().join("parts")).unwrap();
    folder.write("parts/a.csv", SALES);
    for (arguments, cause) in [
        ("query t t.jsonl --null NA", "--null is for CSV"),
        ("summarize t.jsonl --schema di:double", "\"di\""),
        ("query t.jsonl", "the query comes first"),
        ("schema parts", "'parts/*.csv'"),
        ("query a parts/a.csv -o a.tsv", "not tabs"),
        ("query a parts/a.csv -o a.tsv --format csv", "not tabs"),
        ("query a parts/a.csv -o a.csv.gz", ".gz"),
        ("generate -o a.csv.zst", ".zst"),
        ("query self --table self=parts/a.csv --emit rust", "--table"),
    ] {
        let (code, message) = folder.refusal(&Vec::from_iter(arguments.split(' ')), "");
        assert!(code == 2 && message.contains(cause), "{arguments}: {message}");
    }
    assert_eq!(
        folder.answer(&["query", "parts.aggregate(n = count())", "parts/*.csv"], ""),
        "n\n3\n"
    );
}

#[test]
fn a_partitioned_folder_is_read_by_the_glob_that_its_refusal_gives() {
    let folder = Folder::new();
    fs::create_dir_all(folder.0.path().join("t/rate=0.5")).unwrap();
    folder.write("t/_SUCCESS", "");
    folder.write("t/rate=0.5/part.csv", "a\n1\n");
    let (_, message) = folder.refusal(&["query", "t", "t"], "");
    assert!(message.contains("'t/**/*.csv'"), "{message}");
    for table in ["--table=t=t/**/*.csv", "--table=t=t/**/*"] {
        assert_eq!(folder.answer(&["query", "t", table], ""), "a\n1\n");
    }
}

#[test]
fn letter_case_neither_drops_nor_copies_a_column_of_a_glob() {
    let folder = Folder::new();
    for extension in ["csv", "parquet", "arrow"] {
        let read = |files: [&str; 2]| {
            for (at, text) in files.iter().enumerate() {
                folder.answer(&["query", "stdin", "-", "-o", &format!("{at}.{extension}")], text);
            }
            format!("--table=t=?.{extension}")
        };
        let table = read(["a,b\n1,2\n", "B,A\n4,3\n"]);
        assert_eq!(folder.answer(&["query", "t", &table], ""), "a,b\n1,2\n3,4\n");
        for files in [["a\n1\n", "a,A\n2,3\n"], ["A,a\n1,2\n", "a\n3\n"]] {
            let (_, message) = folder.refusal(&["query", "t", &read(files)], "");
            assert!(message.contains("\"A\"") && message.contains("same columns"), "{message}");
        }
    }
}

#[test]
fn no_command_minds_a_closed_pipe() {
    let folder = Folder::new();
    let formats = ["table", "csv", "json", "jsonl", "parquet", "arrow"];
    let queries = formats.map(|format| format!("query stdin - --format {format}"));
    let others = [
        "query stdin - --emit rust",
        "plan stdin -",
        "schema -",
        "summarize -",
        "completions zsh",
        "--help",
    ];
    for arguments in queries.iter().map(String::as_str).chain(others) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(&Vec::from_iter(arguments.split(' ')), SALES);
        let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments}: {output:?}");
    }
}
