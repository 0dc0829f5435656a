//! The macros at and past their limits, on a quarter of the stack that rustc gives them.

use proc_macro2::Literal;
use snowq_plan::{Field, Type, encoding};

use crate::schema::Description;

fn on_small_stack(work: impl FnOnce() -> String + Send + 'static) -> String {
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap()
}

/// What `#[query]` makes of a function with this body.
fn expanded(body: String) -> String {
    on_small_stack(move || {
        let columns: Description = vec![(Field::required("i", Type::Int64), None)];
        let columns = Literal::byte_string(&encoding::encode(&columns));
        let input = format!("{{ fn q(t: Source<Row>) -> Query<Out> {{ {body} }} }} {columns}");
        crate::query::resume(syn::parse_str(&input).unwrap()).to_string()
    })
}

#[test]
fn a_query_is_expanded_or_refused() {
    let select = |value: String| format!("t.select(x = {value})");
    let brackets = |n| select("(1 + ".repeat(n) + "i" + &")".repeat(n));
    let sum = |n| select("i + ".repeat(n) + "i");
    let steps = |n| "t".to_owned() + &".select(i = i + 1)".repeat(n);
    let arms = |n| select("if i == 1 { 2 } else ".repeat(n) + "{ 3 }");
    let lets = |n| format!("let k = 1; {} t", "let k = k + k;".repeat(n));
    for body in [brackets(63), sum(127), steps(128), arms(300), lets(10)] {
        let tokens = expanded(body);
        assert!(!tokens.contains("compile_error"), "{}", &tokens[..400]);
    }
    let unbracketed =
        ["i = ", "return ", "match ", "if ", "A<", "|a| ", "|a|", "|| a + ", "..a + "];
    let unbracketed = unbracketed.map(|start| (select(start.repeat(4000) + "i"), "compile_error"));
    let refused = [
        (brackets(64), "nested more than 64"),
        (sum(128), "128 levels"),
        (sum(14_000), "128 levels"),
        (steps(129), "128 steps"),
        (steps(3000), "128 steps"),
        (arms(5000), "30000 tokens"),
        (lets(60), "expands"),
        (select("i as ".to_owned() + &"A<".repeat(9000)), "nested"),
    ];
    for (body, cause) in refused.into_iter().chain(unbracketed) {
        assert!(expanded(body).contains(cause), "{cause}");
    }
}

#[test]
fn a_struct_has_a_limit_on_its_fields() {
    let derived = |fields: usize| {
        let fields = String::from_iter((0..fields).map(|at| format!("f{at}: i64,")));
        let item = format!("struct Row {{ {fields} }}");
        on_small_stack(move || crate::schema::derive(&syn::parse_str(&item).unwrap()).to_string())
    };
    assert!(!derived(4096).contains("at most") && derived(4097).contains("at most 4096 fields"));
}
