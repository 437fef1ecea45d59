//! The compile errors of the derive. `TRYBUILD=overwrite` rewrites them; read the diff.

#[test]
fn mistakes_get_their_messages() {
    // The cases are built as another package, so they find the descriptions through this copy.
    let here = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let program = std::env::current_exe().unwrap();
    let built = program
        .ancestors()
        .nth(3)
        .unwrap()
        .join("tests/trybuild")
        .join(env!("CARGO_PKG_NAME"));
    std::fs::create_dir_all(built.join("fail")).unwrap();
    for file in ["base.isa", "fail/several_mistakes.isa"] {
        std::fs::copy(here.join("../descriptions").join(file), built.join(file)).unwrap();
    }
    trybuild::TestCases::new().compile_fail("fail/*.rs");
}
