//! One table saved in many ways gives the same rows, through a struct and through `snowq query`.

use std::process::Command;

use snowq::{Csv, CsvOptions, Date, Schema, Style, Table, Timestamp};
use tempfile::NamedTempFile;

#[derive(Schema, Clone, Debug, PartialEq)]
struct Sale {
    item: String,
    units: Option<i32>,
    price: f64,
    paid: bool,
    due: Date,
    at: Timestamp,
}

const CLEAN: &str = "item,units,price,paid,due,at\n\
                     thé,1250000,1234.5,true,2024-03-04,2024-01-31T21:05:00\n\
                     NA,,0.25,false,2024-12-25,2024-02-01T00:30:00\n";

fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn read<T: Schema>(bytes: impl AsRef<[u8]>, options: CsvOptions) -> Result<Vec<T>, String> {
    let rows = Csv::<T>::open_with(saved(bytes), options).and_then(|file| file.load());
    rows.map(|table| table.to_vec()).map_err(|error| error.to_string())
}

fn clean() -> Result<Vec<Sale>, String> {
    Ok(Table::read_csv(saved(CLEAN)).unwrap().to_vec())
}

fn query(file: &NamedTempFile, flags: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_snowq"));
    let table = format!("--table=t={}", file.path().display());
    String::from_utf8(command.args(["query", "t", &table]).args(flags).output().unwrap().stdout)
        .unwrap()
}

#[test]
fn spellings_dialects_and_titles_do_not_change_the_rows() {
    let spellings = [
        "1250000|1234.5|true|2024-03-04|2024-01-31 22:05+01:00|NULL|.25|false|2024-12-25|2024-02-01T00:30Z",
        "1.250.000|1.234,5|TRUE|04.03.2024|31.01.2024 21:05|n/a|0,25|FALSE|25.12.2024|01.02.2024 00:30",
        "1,250,000|1,234.50|True|3/4/2024|1/31/2024 9:05 PM||0.25|False|12/25/2024|2/1/2024 12:30 AM",
        "1\u{202f}250\u{202f}000|1 234,5|true|4-Mar-2024|2024/1/31 21:05|\\N|2,5E-01|false|25-Dec-2024|2024/2/1 0:30",
    ];
    let dialects = [(",", "\r\n"), (";", "\n"), ("\t", "\r"), ("|", "\r\r\n")];
    // Titles, and what ends the header and each row.
    let layouts =
        [("", "", ""), ("\u{feff}Sales\n\n", "|", "|"), ("Sales|||||\n", "|", ""), ("", "", "|")];
    let types = ["--schema", "units:int64,price:double,due:date,at:timestamp"];
    for (first, cells) in spellings.into_iter().enumerate() {
        for (second, (titles, header_end, row_end)) in layouts.into_iter().enumerate() {
            let (delimiter, line_end) = dialects[(first + second) % dialects.len()];
            let quoted = |cell: &str| match cell.contains(delimiter) {
                true => format!("\"{cell}\""),
                false => cell.to_owned(),
            };
            let cells = Vec::from_iter(cells.split('|').map(quoted));
            let (one, other) = (cells[..5].join("|"), cells[5..].join("|"));
            let text = format!(
                "{titles}item| units|price |paid|due|at{header_end}\nthé|{one}{row_end}\n\nNA|{other}{row_end}\n"
            );
            let text = text.replace('|', delimiter).replace('\n', line_end);
            let shouted = text.replace("price", "PRICE");
            assert_eq!(read(shouted, CsvOptions::new()), clean(), "{text:?}");
            for flags in [&[][..], &types] {
                assert_eq!(query(&saved(&text), flags), CLEAN, "{text:?}");
            }
        }
    }
}

#[test]
fn each_option_settles_what_the_file_cannot() {
    let (options, rows) = (CsvOptions::new, CLEAN.split_once('\n').unwrap().1);
    let latin = Vec::from_iter(CLEAN.chars().map(|c| c as u8));
    let ambiguous = CLEAN.replace("2024-03-04", "4/3/2024").replace("2024-12-25", "1/1/2024");
    for (bytes, options, cause) in [
        (CLEAN.replace(',', "~").into_bytes(), options().delimiter('~'), "no such column"),
        (format!("By,me\n{CLEAN}").into(), options().skip_rows(1), "no such column"),
        (rows.into(), options().no_header(), "no such column"),
        (CLEAN.replace(",,", ",-,").into(), options().null("-"), "line 3"),
        (latin, options().encoding("windows-1252"), "`CsvOptions::encoding`"),
    ] {
        let message = read::<Sale>(&bytes, CsvOptions::new()).unwrap_err();
        assert!(message.contains(cause), "{message}");
        assert_eq!(read(bytes, options), clean());
    }
    let message = read::<Sale>(&ambiguous, options()).unwrap_err();
    assert!(message.contains(r#".style("due", Style::DayFirst)"#) && !message.contains("--"));
    let sales = read::<Sale>(&ambiguous, options().style("due", Style::DayFirst)).unwrap();
    assert_eq!(sales[0], clean().unwrap()[0]);
    let unknown = read::<Sale>(CLEAN, options().style("day", Style::DayFirst)).unwrap_err();
    assert!(unknown.contains("not in the schema"));
    let titled = Csv::<Sale>::open(saved(format!("Sales\n{CLEAN}"))).unwrap();
    assert!(titled.notes()[0].contains("`CsvOptions::skip_rows`"));
}

#[derive(Schema, Clone, Debug, PartialEq)]
struct Lone {
    #[snowq(rename = "\u{feff}Sales; May\t")]
    text: Option<String>,
}

#[derive(Schema, Clone, Debug, PartialEq)]
struct Pair {
    #[snowq(rename = " a")]
    spaced: Option<String>,
    a: Option<String>,
}

#[test]
fn awkward_text_is_read_back_as_it_was_written() {
    fn check<T: Schema + Clone + PartialEq + std::fmt::Debug>(rows: &[T]) {
        let file = saved("");
        Table::from(rows).write_csv(&file).unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        assert_eq!(read::<T>(&text, CsvOptions::new()).as_deref(), Ok(rows), "{text:?}");
        assert_eq!(query(&file, &["--schema", "*:string"]), text);
    }
    let texts =
        ["", " ", "NA", " x ", "\u{feff}", "a;b;c", "a\tb", "a,", "\"", "\r", "x\n\ny", "1,5"];
    let texts = Vec::from_iter(texts.map(|text| Some(text.to_owned())).into_iter().chain([None]));
    for text in &texts {
        let others = [text, &None, text].into_iter().chain(&texts).cloned();
        check(&Vec::from_iter(others.clone().map(|text| Lone { text })));
        check(&Vec::from_iter(others.map(|a| Pair { spaced: text.clone(), a })));
        check(&vec![Pair { spaced: text.clone(), a: text.clone() }; 3]);
    }
}
