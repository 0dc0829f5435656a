//! Files as people save them, through `snowq query` and through a stored plan.

use std::io::Write;
use std::process::Command;

/// The rows as CSV and the notes, or the error.
fn read(bytes: impl AsRef<[u8]>, flags: &str) -> Result<(String, String), String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.csv"), bytes).unwrap();
    let run = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_snowq"));
        let output = command.current_dir(&folder).args(arguments.split_whitespace()).output();
        let output = output.unwrap();
        let [out, notes] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        if output.status.success() { Ok((out, notes)) } else { Err(notes) }
    };
    let answer = run(&format!("query t t.csv {flags}"))?;
    let (plan, _) = run(&format!("plan t t.csv {flags}")).unwrap();
    std::fs::write(folder.path().join("plan.json"), plan).unwrap();
    assert_eq!(run("run plan.json").unwrap().0, answer.0);
    Ok(answer)
}

/// An empty `note` means that there is none.
#[track_caller]
fn assert_reads(bytes: impl AsRef<[u8]>, flags: &str, rows: &str, note: &str) {
    let found = read(bytes, flags).unwrap();
    assert_eq!(found.0, rows);
    assert!(found.1.contains(note) && found.1.is_empty() == note.is_empty(), "{}", found.1);
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, flags: &str, cause: &str) {
    let message = read(bytes, flags).unwrap_err();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn titles_are_skipped_with_a_note() {
    for titles in ["Sales\nMay\n", "Sales;\n;\n", "Sales, May\n\n", "\"Sales;\nMay; June\"\n"] {
        assert_reads(format!("{titles}a;b\n1;2\n"), "", "a,b\n1,2\n", "header is on line 3");
    }
    assert_reads("a\nb;c\nd;e\n", "--skip-rows 0 --delimiter ,", "a\n\"b;c\"\n\"d;e\"\n", "");
    assert_reads("5\" pipes\n2023;2024\n1;2\n", "", "2023,2024\n1,2\n", "header is on line 2");
    assert_reads("Sales\na;b\n", "", "Sales\n\"a;b\"\n", "--skip-rows");
    assert_refused("price\n1,5\n2,5\n", "", "line 2");
}

#[test]
fn a_first_line_that_can_be_the_header_is() {
    for file in ["a,b\nx;y;z,1\np;q;r,2\n", "a\n\"x\nb,c\nd,e\nf\"\n"] {
        assert_reads(file, "", file, "");
    }
    assert_reads("a\nb\nc;d\n", "", "a\nb\n\"c;d\"\n", "");
    assert_reads("a, b\n1, x\n", "", "a,b\n1, x\n", "`trim()`");
    assert_reads(",a\nx,1\ny,2\n", "", "column_1,a\nx,1\ny,2\n", "");
    assert_reads("a,\n1,x\n2,y\n", "", "a,column_2\n1,x\n2,y\n", "");
}

#[test]
fn commas_in_names_and_numbers_do_not_divide_fields() {
    assert_reads("a;b, kg\nx;1,5\n", "", "a,\"b, kg\"\nx,1.5\n", "--delimiter");
    assert_reads("a|b, kg\nx|1\n", "", "a,\"b, kg\"\nx,1\n", "");
    assert_reads("1,5;2,5\n3;4\n", "--no-header", "column_1,column_2\n1.5,2.5\n3.0,4.0\n", "comma");
}

#[test]
fn a_style_is_proved_or_given() {
    for (cells, flags, values, note) in [
        ("1,25|-1.234,5|3|NA", "", "1.25|-1234.5|3.0|", "decimal-comma"),
        ("1,250,000|12,400", "", "1250000|12400", "thousands-comma"),
        ("03/04/2024|25/3/2024", "", "2024-04-03|2024-03-25", "day-first"),
        ("1/31/2024 9:05", "", "2024-01-31T09:05:00", "month-first"),
        ("1 234,5|1\u{a0}000|1,5E+03", "", "1234.5|1000.0|1500.0", "decimal-comma"),
        ("1 234|-5'000", "", "1234|-5000", "thousands-space"),
        ("1 234.5", "", "1234.5", "thousands-space"),
        ("12 34|1 2345|012 345", "", "12 34|1 2345|012 345", ""),
        ("1-Feb-2024|2 MARCH 2024", "", "2024-02-01|2024-03-02", "day-first"),
        ("Sept 3, 2024", "", "2024-09-03", "month-first"),
        ("3 Ma 2024", "", "3 Ma 2024", ""),
        (
            "13/1/2024 12:05 am|1/1/2024 12:05:09PM",
            "",
            "2024-01-13T00:05:00|2024-01-01T12:05:09",
            "day",
        ),
        (
            "2024-01-02 9:00 +0100|2024-01-02 09:00:00.5 UTC",
            "",
            "2024-01-02T08:00:00|2024-01-02T09:00:00.5",
            "year",
        ),
        ("13/1/2024 13:05 PM", "", "13/1/2024 13:05 PM", ""),
        ("13/1/24", "", "13/1/24", "no century"),
        ("2024-01-31T10:00:00.1234567", "", "2024-01-31T10:00:00.1234567", "microsecond"),
        ("2024/1/2", "", "2024-01-02", "year-first"),
        ("03.04.2024", "", "03.04.2024", "--style"),
        ("03.04.2024", "--style b:month-first", "2024-03-04", ""),
        ("1,234", "", "\"1,234\"", "--style"),
        ("1.234|5", "", "1.234|5.0", "--style"),
        ("1.234|5", "--style b:decimal-comma", "1234|5", ""),
        ("25/03/2024|03/25/2024", "", "25/03/2024|03/25/2024", "line 3"),
        ("tea|4|rice", "", "tea|4|rice", ""),
        ("1|2|n.a.|3|?", "", "1|2|n.a.|3|?", "line 4, column \"b\""),
    ] {
        let file =
            |cells: &str, d| format!("a{d}b\n0{d}{}\n", cells.replace('|', &format!("\n0{d}")));
        assert_reads(file(cells, ';'), flags, &file(values, ','), note);
    }
    let late = format!("a\n{}13/01/2024\n", "02/01/2024\n".repeat(20_000));
    assert!(read(late, "").unwrap().0.starts_with("a\n2024-01-02\n"));
    assert_refused("a\n1.5\n", "--style a:decimal-comma", "line 2");
    assert_refused("a\n1.5\n", "--style b:decimal-comma", "no table has that column");
}

#[test]
fn text_is_decoded_as_its_bom_or_the_flag_says() {
    let text = format!("a\n{}", "é😀\n".repeat(20_000));
    let utf_16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert_reads(utf_16(&format!("\u{feff}{text}")), "", &text, "");
    assert_reads(b"a\n\x80\n", "--encoding windows-1252", "a\n€\n", "");
    assert_refused(b"a\n\x80\n", "", "--encoding");
    assert_refused(utf_16("a\n1\n"), "", "--encoding");
    assert_refused(b"\xff\xfea\0\n\0\0\xd8", "", "line 2: the text is not UTF-16LE");
    assert_refused(b"\xff\xfe\0\0a\0\0\0", "", "UTF-32");
    assert_refused("a\n", "--encoding runes", "not an encoding");
}

#[test]
fn every_member_of_a_gzip_file_is_read() {
    let member = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let file = ["a\n1", "", "2\n"].map(member).concat();
    assert_reads(&file, "", "a\n12\n", "");
    assert_refused(&file[..file.len() - 3], "", "gzip");
    assert_refused(b"PK\x03\x04", "", "zip");
}

#[test]
fn every_frame_of_a_zstd_file_is_read() {
    let frames = ["a\n1", "", "2\n"].map(|text| zstd::encode_all(text.as_bytes(), 0).unwrap());
    let file = frames.concat();
    assert_reads(&file, "", "a\n12\n", "");
    assert_reads([b"\x50\x2a\x4d\x18\x01\0\0\0?", &file[..]].concat(), "", "a\n12\n", "");
    for cut in 1..frames[2].len() {
        assert_refused(&file[..file.len() - cut], "", "the zstd archive is cut short");
    }
    assert_refused(&file[..file.len() - 3], "", "line 2");
}

#[test]
fn a_trailing_delimiter_adds_no_column() {
    for flags in ["", "--schema *:string"] {
        for file in ["a,b,\n1,2,\n", "a;b;;\r\n1;2;;\r\n", "a,b,\n1,2\n", "a,b, \n1,2, \n"] {
            assert_reads(file, flags, "a,b\n1,2\n", "");
        }
        assert_reads("a,b\n1,2,\n3,,\n", flags, "a,b\n1,2\n3,\n", "end in a delimiter");
        assert_reads("Sales\na,b\n1,2,\n", flags, "a,b\n1,2\n", "header is on line 2");
        let rows = format!("{},2,\n", "x".repeat(300)).repeat(1000) + "x,2,007\n";
        assert_reads(format!("a,b,\n{rows}"), flags, &format!("a,b,column_3\n{rows}"), "");
        assert_refused(format!("a,b\n{rows}"), flags, "line 1002");
    }
    assert_refused("a,b\n1,2,\n3,4\n", "", "line 2");
    assert_refused("Sales, May\na,b,c\n1,2,3\n", "", "if it is a title, see --skip-rows");
}

#[test]
fn a_declared_column_takes_a_style_that_it_proves() {
    let file = |cells: &str, d| format!("a{d}b\n0{d}{}\n", cells.replace('|', &format!("\n0{d}")));
    for (ty, cells, values) in [
        ("double", "1.234|2,5|NA", "1234.0|2.5|"),
        ("double", "1.234|2", "1.234|2.0"),
        ("int64", "12,400|1,250,000", "12400|1250000"),
        ("int64", "5.0|-7.00", "5|-7"),
        ("date", "03/04/2024|25/03/2024", "2024-04-03|2024-03-25"),
        ("date", "2024-01-31 00:00:00", "2024-01-31"),
        ("timestamp", "1/31/2024", "2024-01-31T00:00:00"),
    ] {
        assert_reads(file(cells, ';'), &format!("--schema B:{ty}"), &file(values, ','), "");
    }
    for (ty, cells, cause) in [
        ("double", "1,234", "--style 'b:decimal-comma'"),
        ("int64", "1,234", "--style 'b:thousands-comma'"),
        ("int64", "1.000", "--style 'b:decimal-comma'"),
        ("int64", "1|2,5", "line 3"),
        ("double", "1.5|2,5", "line 3"),
        ("double", "1,5|2,5|n.a.", "line 4"),
        ("date", "03/04/2024", "day-first or month-first"),
        ("date", "25/03/2024|03/25/2024", "line 3"),
        ("date", "2024-01-31 00:00:01", "line 2"),
    ] {
        assert_refused(file(cells, ';'), &format!("--schema b:{ty}"), cause);
    }
}

#[test]
fn a_style_is_that_of_the_whole_column_on_any_number_of_threads() {
    // Each `*` is enough rows for several chunks.
    let file = |cells: &str, delimiter: char| {
        let row = |cell: &str| format!("{cell}{delimiter}{}\n", "x".repeat(500));
        let rows = |cell: &str| cell.strip_suffix('*').map_or(row(cell), |it| row(it).repeat(1500));
        format!("a{delimiter}b\n{}", String::from_iter(cells.split('|').map(rows)))
    };
    for threads in ["--threads 1", "--threads 3"] {
        let declared = format!("{threads} --schema a:double");
        let (late, rows) = (file("1*|1,5|2*", ';'), file("1.0*|1.5|2.0*", ','));
        assert_reads(&late, threads, &rows, "decimal-comma");
        assert_reads(&late, &declared, &rows, "");
        // Whichever of the last cell and the comma a worker meets first, it looks ahead.
        let rows = file("1.0*|1.5|2.0*|1234.0", ',');
        assert_reads(file("1*|1,5|2*|1.234", ';'), &declared, &rows, "");

        let mixed = file("03/04/2024*|25/03/2024|03/04/2024*|03/25/2024|x", ',');
        assert_reads(&mixed, threads, &mixed, "line 3003,");
    }
}
