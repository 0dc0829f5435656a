//! The code from `snowq schema` and `--emit rust` is compiled with warnings denied, and run.
//!
//! Each piece is a module of one crate, which links the library that these tests were built with.

use std::path::Path;
use std::process::Command;

use super::{Folder, SALES};

const HOSTILE: &str = "type,self,crate,Self,_,gen,None,2nd,Unit Price,unit_price,unitPrice,a__b,\
    \"q\"\"\\\",\"two\nlines */\",\u{202e}bidi,größe,цена,価格,%,$,,String\n\
    1,2,3,4,5,6,7,8,9.5,10,11,12,a,b,c,d,e,f,g,h,i,\n";

const FILES: [(&str, &str); 12] = [
    ("string.csv", HOSTILE),
    ("option.csv", "Sales report\n\nday;Net Sum;who\n31.01.2024;1.234,5;-\n01.02.2024;0,25;x\n"),
    ("2024.csv", "v,v,,,V\n1,2,3,4,5\n"),
    ("type.csv", "zip,Rate (%),Year\n01234,1.5,2020\n99999,,2021\n"),
    ("Main.csv", "zip,Year,unused\n01234,1999,x\n"),
    ("answer.csv", "blank,marked,also,n\n,NA,NA,1\n,,,2\n"),
    ("bare.csv", "1,a\n2,b\n"),
    ("empty.csv", "a,b\n"),
    ("part-1.csv", "a,b\n1,2024-01-31T10:00:00\n"),
    ("part-2.csv", "b,a\n2024-02-01T00:00:00,2\n"),
    ("nested.jsonl", "{\"User Id\":1,\"tags\":[1]}\n{\"User Id\":null,\"tags\":[]}\n"),
    ("sales.csv", SALES),
];

/// Files and flags for `snowq schema`.
const SCHEMAS: [&str; 10] = [
    "string.csv",
    "option.csv --null -",
    "2024.csv",
    "answer.csv",
    "bare.csv --no-header",
    "empty.csv",
    "part-*.csv",
    "sales.csv --schema units:double",
    "stored.parquet",
    "stored.arrow",
];

/// Queries, with their files and flags.
const QUERIES: [(&str, &str); 15] = [
    (r#"string.drop(unit_price, col("$"), col("Self"), col("_"))"#, "string.csv"),
    (r#"string.select(unit_price = col("Unit Price") * unit_price, gen, größe)"#, "string.csv"),
    (r#"option.derive(net_sum = col("Net Sum") * 2).drop(col("Net Sum"))"#, "option.csv --null -"),
    ("_2024.select(v_2, column_4, V)", "2024.csv"),
    ("_2024.select(v)", "2024.csv"),
    ("r#type.left_join(Main, using(zip)).sort(zip).select(zip, Main.Year)", "type.csv Main.csv"),
    ("let j = r#type.join(Main, using(zip)); j.select(Main_Year);", "type.csv Main.csv sales.csv"),
    (
        "answer.select(a = blank.len(), b = marked.len(), c = also.unwrap_or(n), d = None)",
        "answer.csv",
    ),
    ("bare.aggregate(n = count())", "bare.csv --no-header"),
    ("part__.filter(b > date(\"2024-01-01\"))", "part-*.csv"),
    ("nested.drop(tags)", "nested.jsonl"),
    ("stored.concat(t).sort(units)", "stored.parquet --table t=stored.arrow"),
    ("stdin.select(units)", "-"),
    (
        "// A \u{202e}comment.\nlet least = 3; /* } */\nsales\n\t.filter(units >= least)\n\
         \t.select(text = format!(\"{city}\n  \u{202e}//\")); // The end.",
        "sales.csv",
    ),
    (USUAL, "sales.csv"),
];

const USUAL: &str = "sales.filter(units > 0).group_by(zip).aggregate(n = count(), total = sum(units), \
    earliest = min(day), latest = max(day)).sort(zip)";

/// rustc, with the flags that let it find the `snowq` crate.
fn rustc() -> Command {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let arguments = ["test", "--no-run", "--offline", "--test=query", "--message-format=json"];
    let built = Command::new(env!("CARGO")).args(arguments).current_dir(root).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    let mut folders = std::collections::BTreeSet::new();
    for line in String::from_utf8(built.stdout).unwrap().lines() {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        for file in message["filenames"].as_array().into_iter().flatten() {
            let file = file.as_str().unwrap();
            folders.insert(format!("-Ldependency={}", Path::new(file).parent().unwrap().display()));
            if message["target"]["name"] == "snowq" && message["target"]["kind"][0] == "lib" {
                rustc.arg(format!("--extern=snowq={file}"));
            }
        }
    }
    rustc.args(folders).args(["--edition=2024", "-Dwarnings"]);
    rustc
}

#[test]
#[cfg(unix)]
fn generated_code_compiles_and_gives_the_same_answers() {
    let folder = Folder::new();
    FILES.iter().for_each(|(name, text)| folder.write(name, text));
    let snowq = |first: &[&str], rest: &str| {
        folder.answer(&Vec::from_iter(first.iter().copied().chain(rest.split(' '))), SALES)
    };
    for name in ["stored.parquet", "stored.arrow"] {
        snowq(&["query", "sales", "-o", name], "sales.csv");
    }

    let (mut modules, mut expected) = (Vec::new(), Vec::new());
    for arguments in SCHEMAS {
        let code = snowq(&["schema"], arguments);
        assert!(code.lines().all(|line| line.is_ascii() || line.contains("rename = ")), "{code}");
        let after = |word| code.split(word).nth(1).unwrap().split([' ', '(']).next().unwrap();
        modules.push(format!(
            "{code}#[snowq::query] fn all(rows: snowq::Source<{}>) -> snowq::Query<All> {{ rows }}
            fn main() -> snowq::Result<()> {{ all({}()?).write_csv(\"/dev/stdout\") }}",
            after("pub struct "),
            after("pub fn ")
        ));
        expected.push(snowq(&["query", "t"], &format!("--table=t={arguments}")));
    }
    for (text, arguments) in QUERIES {
        let code = snowq(&["query", text, "--emit=rust"], arguments);
        modules.push(code.replace("#![allow", "// "));
        expected.push(snowq(&["query", text, "--format=table"], arguments));
    }

    // Both of these would be the field `column`.
    let clashing = r#"string.select(col("%"), col("$"))"#;
    modules.push(snowq(&["query", clashing, "--emit=rust"], "string.csv"));
    expected.push("% $ 2\n\n\ng h\n(1 row)".to_owned());

    let mut root = "#![allow(mixed_script_confusables)]\n".to_owned();
    for (at, code) in modules.iter().enumerate() {
        folder.write(&format!("m{at}.rs"), &format!("{code}\npub fn run() {{ main().unwrap() }}"));
        root += &format!("mod m{at};\n");
    }
    let runs = Vec::from_iter((0..modules.len()).map(|at| format!("m{at}::run"))).join(", ");
    root += &format!("fn main() {{ [{runs}][std::env::args().count() - 1]() }}");
    folder.write("all.rs", &root);
    let compiled = rustc().arg("all.rs").current_dir(&folder.0).output().unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));

    for (at, (code, expected)) in modules.iter().zip(&expected).enumerate() {
        let mut program = Command::new(folder.0.path().join("all"));
        let input = std::fs::File::open(folder.0.path().join("sales.csv")).unwrap();
        let output =
            program.args(vec!["-"; at]).current_dir(&folder.0).stdin(input).output().unwrap();
        let [printed, errors] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(errors, "", "{code}");
        if at < SCHEMAS.len() {
            // One header has a line break in it.
            let values =
                |csv: &str| csv.replace("two\n", "").split_once('\n').unwrap().1.to_owned();
            assert_eq!(values(&printed), values(expected), "{code}");
        } else {
            // A column of no type has one in Rust.
            let words = |text: &str| {
                let lines = text.lines().enumerate().filter(|(at, _)| ![1, 2].contains(at));
                Vec::from_iter(
                    lines.map(|(_, line)| Vec::from_iter(line.split_whitespace()).join(" ")),
                )
            };
            assert_eq!(words(&printed), words(expected), "{code}");
        }
    }
}

#[test]
fn a_program_is_laid_out_as_by_hand() {
    let folder = Folder::new();
    folder.write("sales.csv", SALES);
    let expected = r#"// cargo add snowq --path PATH/TO/SNOWQ

use snowq::{Csv, Date, Query, Schema, Source};

#[derive(Schema)]
struct SalesRow {
    zip: String,
    units: Option<i64>,
    day: Option<Date>,
}

#[snowq::query]
fn answer(sales: Source<SalesRow>) -> Query<Answer> {
    sales
        .filter(units > 0)
        .group_by(zip)
        .aggregate(
            n = count(),
            total = sum(units),
            earliest = min(day),
            latest = max(day),
        )
        .sort(zip)
}

fn main() -> snowq::Result<()> {
    let sales = Csv::<SalesRow>::open("HERE/sales.csv")?;
    let result = answer(sales).collect()?;
    println!("{result:#}");
    Ok(())
}
"#;
    let expected =
        expected.replace("HERE", folder.0.path().canonicalize().unwrap().to_str().unwrap());
    assert_eq!(folder.answer(&["query", USUAL, "sales.csv", "--emit", "rust"], ""), expected);
}
