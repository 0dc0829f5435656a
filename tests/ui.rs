//! Each file in `ui/` makes one mistake, and the `.stderr` beside it is all that rustc may say.
//!
//! After changing a message, run this test with `TRYBUILD=overwrite` and read the difference.

#[test]
fn each_mistake_gives_its_message() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
