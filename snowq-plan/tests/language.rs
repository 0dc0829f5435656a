//! Query text through the parser and the checker.

use snowq_plan::check::{Table, check};
use snowq_plan::{Expr, ExprKind, Field, Node, Plan, Schema, Type, parse};

/// The plan of `text`, or the offending text and the message.
fn plan(text: &str) -> Result<Plan, (String, String)> {
    let schema = Schema::new([
        Field::required("i", Type::Int64),
        Field::nullable("n", Type::Int64),
        Field::required("d", Type::Double),
        Field::required("s", Type::String),
        Field::required("b", Type::Bool),
        Field::nullable("nb", Type::Bool),
        Field::nullable("empty", Type::Null),
    ]);
    let parsed = parse::text(text, &["t"]);
    let checked = parsed.query.clone().and_then(|q| check(&q, &[Table::new("t", schema)], &[]));
    let placed = |mistake: snowq_plan::Diagnostic| {
        (text[parsed.range(mistake.location)].to_owned(), mistake.to_string())
    };
    checked.map(|checked| checked.plan).map_err(placed)
}

fn show(expr: &Expr, input: &Schema) -> String {
    match &expr.kind {
        ExprKind::Column(at) => input[*at].name.clone(),
        ExprKind::Literal(value) | ExprKind::Parameter(_, value) => value.to_string(),
        ExprKind::Host(host) => host.name.clone(),
        ExprKind::Call(function, arguments) => {
            let arguments = Vec::from_iter(arguments.iter().map(|argument| show(argument, input)));
            format!("{}({})", function.name, arguments.join(", "))
        }
    }
}

/// The columns of the plan's last operator, which is a projection, each with its type.
fn projected(text: &str) -> Vec<String> {
    let plan = plan(text).unwrap();
    let Node::Project { columns } = &plan.node else { panic!("{plan:?}") };
    let typed = |column: &Expr| {
        let null = if column.nullable { "?" } else { "" };
        format!("{}: {}{null}", show(column, &plan.inputs[0].schema), column.ty)
    };
    columns.iter().map(typed).collect()
}

#[track_caller]
fn assert_means(cases: &[(&str, &str)]) {
    for (written, meaning) in cases {
        assert_eq!(projected(&format!("t.select(x = {written})")), [*meaning], "{written}");
    }
}

#[track_caller]
fn assert_refused(text: &str, token: &str, words: &str) {
    let (place, message) = plan(text).unwrap_err();
    assert!(place == token && message.contains(words), "{message} at {place:?}");
}

#[test]
fn integers_widen_only_where_they_must() {
    assert_means(&[
        ("i + 1", "add(i, 1): Int64"),
        ("d + 1", "add(d, 1.0): Double"),
        ("n / 2", "div(as_f64(n), 2.0): Double?"),
        ("d > 1", "gt(d, 1.0): Bool"),
        ("n > 1.5", "gt(n, 1.5): Bool"),
        ("d < 9007199254740993", "lt(d, 9007199254740993): Bool"),
        ("d < i64::MAX", "lt(d, 9223372036854775807): Bool"),
        ("if b { i } else { d }", "if(b, as_f64(i), d): Double"),
        ("i as i64 + b as i64", "add(i, as_i64(b)): Int64"),
        ("n.unwrap_or(0.5)", "unwrap_or(as_f64(n), 0.5): Double"),
        ("-9223372036854775808", "-9223372036854775808: Int64"),
        ("-0.0", "-0.0: Double"),
    ]);
}

#[test]
fn an_untyped_null_fits_any_use() {
    assert_means(&[
        ("empty + 1", "add(None, 1): Int64?"),
        ("empty == s", "eq(None, s): Bool"),
        ("None as f64", "None: Double?"),
        ("if b { s } else if nb { None } else { empty }", "if(b, s, None): String?"),
    ]);
}

#[test]
fn patterns_become_comparisons() {
    assert_means(&[
        (
            "matches!(i, 1 | 2 | 3 | -4)",
            "or(or(eq(i, 1), eq(i, 2)), or(eq(i, 3), eq(i, -4))): Bool",
        ),
        ("matches!(n, Some(v) if v > i)", "and(is_some(n), gt(n, i)): Bool"),
        ("(1..=i).contains(&n)", "and(ge(n, 1), le(n, i)): Bool"),
        ("(..2).contains(d)", "lt(d, 2.0): Bool"),
        ("match n { None => 0, Some(i) => i }", "unwrap_or(if(is_none(n), 0, n), 0): Int64"),
        ("match i { v @ -9..0 => -v, _ => 1 }", "if(and(ge(i, -9), lt(i, 0)), neg(i), 1): Int64"),
        ("match b { true => 1, false => 2 }", "if(eq(b, true), 1, 2): Int64"),
        (
            "match nb { true => 1, false => 2 }",
            "if(is_none(nb), None, if(eq(nb, true), 1, 2)): Int64?",
        ),
        ("if let Some(i) = n { i } else { i }", "unwrap_or(if(is_some(n), n, i), 0): Int64"),
        ("if n.is_some() { i } else { n }", "if(is_some(n), i, n): Int64?"),
        ("if n.is_some() || b { n } else { 0 }", "if(or(is_some(n), b), n, 0): Int64?"),
    ]);
    assert_refused("t.select(x = match i { v if v > 0 => 1 })", "match", "does not cover");
}

#[test]
fn a_long_match_is_halved_and_keeps_its_order() {
    let arms = String::from_iter((0..1000).map(|n| format!("..={n} => {n},")));
    let plan = plan(&format!("t.select(x = match i {{ {arms} _ => -1 }})")).unwrap();
    let Node::Project { columns } = &plan.node else { panic!("{plan:?}") };
    let number = |expr: &Expr| show(expr, &Schema::default()).parse::<i64>().unwrap();
    for input in [-5, 0, 31, 499, 500, 999, 1000] {
        let mut expr = &columns[0];
        while let Some([test, then, otherwise]) = expr.call_of("if") {
            let holds = test.any(&mut |e| e.call_of("le").is_some_and(|a| input <= number(&a[1])));
            expr = if holds { then } else { otherwise };
        }
        assert_eq!(number(expr), if input > 999 { -1 } else { input.max(0) });
    }
}

#[test]
fn aggregates_are_computed_once_and_keys_are_found() {
    let text = "t.group_by(k = i % 10).aggregate(d = sum(d), x = sum(d) / count() + k, y = i % 10)";
    let x = "add(div(d, as_f64(count#2)), as_f64(k)): Double";
    assert_eq!(projected(text), ["k: Int64", "d: Double", x, "k: Int64"]);
    let plain = plan("t.group_by(s).aggregate(a = count(), z = min(n))").unwrap();
    assert_eq!(plain.node.kind(), "hash_aggregate");
    assert_eq!(plain.schema[2], Field::nullable("z", Type::Int64));
    assert_refused("t.group_by(k = i % 10).aggregate(x = i % 9)", "i", "neither a key");
}

#[test]
fn names_follow_the_steps() {
    let swapped = "t.drop(d, s, b, nb, empty).rename(i = n, n = i).select(a = t.i, t.col(\"n\"))";
    assert_eq!(projected(swapped), ["i: Int64?", "n: Int64"]);
    assert_eq!(
        projected("t.select(i, n).derive(i = n, z = i)"),
        ["n: Int64?", "n: Int64?", "i: Int64"]
    );
    assert_eq!(
        projected("let s = t; let k = 2; let u = s; u.select(x = u.i * k)"),
        ["mul(i, 2): Int64"]
    );
    assert_refused("let u = t; u.filter(t.b)", "t", "no column here comes from `t`");
    assert_refused("let d = 1; t", "d", "also the name of a column");
    assert_refused("let k = 1; t.derive(k = i).filter(k > 0)", "k", "also the name of a column");
    assert_refused("t.select(col(\"a\\u{1b}\"))", "\"a\\u{1b}\"", "`col(\"a\\u{1b}\")`");
}

#[test]
fn bad_text_is_placed() {
    assert_refused("t.filter(s == 'SNOW')", "'", "single quotes");
    assert_refused("t.filter(b", "(", "never closed");
    assert_refused("t.filter(b b)", "b", "expected `,`");
    assert_refused("t.filter(b AND nb)", "AND", "write `&&`");
    assert_refused("t.filter(type == 1)", "type", "keyword");
    assert_refused("", "", "empty");
}

#[test]
fn size_is_limited_before_it_can_hurt() {
    let refusal = |text: String| plan(&text).unwrap_err().1;
    let filter = |condition: String| refusal(format!("t.filter({condition})"));
    assert!(filter("(".repeat(9999) + "b" + &")".repeat(9999)).contains("nested"));
    assert!(filter("!".repeat(9999) + "b").contains("nested"));
    assert!(filter("i + ".repeat(14_000) + "i").contains("levels deep"));
    assert!(filter("i + ".repeat(99_000) + "i").contains("tokens"));
    assert!(filter("b".to_owned() + &".is_some()".repeat(9000)).contains("levels deep"));
    assert!(filter("b = ".repeat(14_000) + "b").contains("nested"));
    assert!(filter("return ".repeat(29_000)).contains("nested"));
    assert!(filter("match ".repeat(29_000)).contains("nested"));
    assert!(filter("i as ".to_owned() + &"A<".repeat(14_000)).contains("nested"));
    assert!(filter("match ".repeat(60) + "i" + &" { v => v + v }".repeat(60)).contains("expands"));
    let lets =
        |value: &str, count| format!("let k = 1; {} t", format!("let k = {value};").repeat(count));
    assert!(refusal(lets("k + k", 60)).contains("expands"));
    assert!(refusal(lets("k + 1", 200)).contains("levels deep"));
    assert!(refusal("t".to_owned() + &".filter(b)".repeat(5000)).contains("steps"));

    let doubled = |step: &str| {
        let next = |n: usize| format!("let c{} = c{n}.{step}(c{n});", n + 1);
        refusal(format!("let c0 = t; {} c60", String::from_iter((0..60).map(next))))
    };
    assert!(doubled("concat").contains("expands") && doubled("cross_join").contains("expands"));
    let counts = ".aggregate(i = count_distinct(i), n = count_distinct(n))".repeat(40);
    assert!(refusal(format!("t{counts}")).contains("expands"));
    let long = "t".to_owned() + &".filter(b)".repeat(100) + ".concat(";
    assert!(refusal(format!("{long}t){}", ".sort(-i)".repeat(30))).contains("steps"));
    assert!(refusal("t".to_owned() + &".sort(-i)".repeat(100)).contains("operators"));

    assert!(plan(&format!("t.filter({} b)", "i > 0 && ".repeat(5000))).is_ok());
    assert!(plan(&format!("t.select(x = {} d)", "i + ".repeat(126))).is_ok());
}
