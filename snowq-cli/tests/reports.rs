//! Small files of the kinds that CSV readers are often reported to get wrong, and the right answers.

use std::process::Command;

/// The rows of the answer as CSV, with `/` for each line end, or else the notes and the error.
fn answer(file: &str, query: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.csv"), file).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_snowq"));
    let output = command.current_dir(&folder).args(["query", query, "t.csv"]).output().unwrap();
    let [out, notes] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    if output.status.success() { Ok(out.trim_end().replace('\n', "/")) } else { Err(notes) }
}

#[test]
#[rustfmt::skip]
fn odd_files_give_the_right_rows() {
    for (file, query, rows) in [
        // Dialects and headers.
        ("\u{feff}\"k\",\"v\"\r\n\"a\",b\r\n", "t.select(k, v)", "k,v/a,b"),
        ("k,v\ra,4\rb,11\r", "t.select(v)", "v/4/11"),
        ("k|v\r\r\na|4\r\r\n\r\r\nb|11", "t.select(v)", "v/4/11"),
        ("k,v\n5\" pipe,1\nhose 12\",2\n", "t.select(n = k.len())", "n/7/8"),
        ("\"\",\"v\"\n\"1\",40\n", "t", "column_1,v/1,40"),
        ("v,k,v\n12,c,54\n", "t.select(v, v_2)", "v,v_2/12,54"),
        ("k, v \n1, 2\n", "t.select(n = k + v)", "n/3"),
        ("k,v\n", "t.aggregate(n = count(), s = sum(v))", "n,s/0,"),
        // Nulls.
        ("v\n8\n\n5\n", "t", "v/8//5"),
        ("k,v\n1,2\n\n,\n", "t", "k,v/1,2/,"),
        ("k,v\n1,\"\"\n2,\n3,Jr\n", "t.select(k, n = v.len())", "k,n/1,0/2,/3,2"),
        ("k,v\n1,NA\n2,ZA\n3,\n", "t.aggregate(n = count(v), lo = min(v))", "n,lo/2,NA"),
        ("v\n9\nNA\n110\nn/a\nNull\n\\N\n", "t.aggregate(n = count(v), hi = max(v))", "n,hi/2,110"),
        ("k,v\n1,\n2,0\n3,\n", "t.semi_join(t.select(w = v), v == w).select(k)", "k/2"),
        // Types that lose nothing.
        ("v\n0042\n042\n42\n", "t.distinct().sort(v)", "v/0042/042/42"),
        ("v\n9223372036854775808\n1\n", "t", "v/9223372036854775808/1"),
        ("v\n610000000000000001\n17.5\n", "t", "v/610000000000000001/17.5"),
        ("v\n2024-01-31T10:00:00.1234567\n", "t", "v/2024-01-31T10:00:00.1234567"),
        ("v\n2024-01-31T23:30:00-05:00\n2024-02-01T09:00:00+05:30\n", "t.sort(v)", "v/2024-02-01T03:30:00/2024-02-01T04:30:00"),
        ("v\n\"1,250,000.50\"\n\"12,400\"\n980.25\n", "t.aggregate(s = sum(v))", "s/1263380.75"),
        // Values at the edges.
        ("k,v\n9007199254740993,9007199254740992.0\n3,3.5\n", "t.filter(k > v).select(k)", "k/9007199254740993"),
        ("v\nNaN\n2.5\n-inf\n", "t.aggregate(lo = min(v), hi = max(v))", "lo,hi/-inf,NaN"),
        ("v\n0.0\nNaN\n-0.0\n\nNaN\n1\n", "t.group_by(v).aggregate(n = count()).sort(v).select(n)", "n/2/1/2/1"),
        ("v\n1700000000002\n1700000000004\n1700000000006\n", "t.aggregate(s = stddev(v))", "s/2.0"),
    ] {
        assert_eq!(answer(file, query).as_deref(), Ok(rows), "{file:?}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let cell = "help: t.csv, line 4, column \"v\": the column is read as text because of this cell";
    for (file, query, cause) in [
        ("", "t", "empty"),
        ("k,v\n1,\"two\nlines\"\n3\n", "t.select(k)", "line 4"),
        ("k,v\n1,a\n2,\"b\n3,c\n", "t.aggregate(n = count())", "line 3"),
        ("v\n9000000000000000000\n9000000000000000000\n", "t.aggregate(s = sum(v))", "overflow"),
        ("v\n1\n2\nn.a.\n", "t.aggregate(s = sum(v))", cell),
        ("v\n1\n2\nn.a.\n", "t.filter(1 < v)", cell),
        ("v\n03/04/2024\n", "t.select(y = v.year())", "help: t.csv, column \"v\": read as text"),
    ] {
        let message = answer(file, query).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
    let other = answer("k,v\na,1\nb,2\nc,x\n", "t.group_by(v).aggregate(s = sum(k))").unwrap_err();
    assert!(!other.contains(cell), "{other}");
}
