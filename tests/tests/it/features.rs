//! Descriptions with as many features and conditions as the limits allow.

use std::fmt::Write;

use isagen_gen::Description;
use isagen_runtime::Isa;

/// The two features that the form `index` needs. No two forms have the same pair.
fn needs(index: usize) -> [usize; 2] {
    [index % 1024, (index + 1 + index / 1024) % 1024]
}

/// A description of 1,024 features and `forms` forms, each with a condition of its own.
fn text(forms: usize) -> String {
    let mut text = "isa many { word = 16 }\n".to_owned();
    (0..1024).for_each(|index| _ = writeln!(text, "feature f{index}"));
    for index in 0..forms {
        let [a, b] = needs(index);
        let members = format!("syntax \"i{index}\", bits {index:016b}, needs f{a} && f{b}");
        _ = writeln!(text, "inst I{index} {{ {members} }}");
    }
    text
}

#[test]
fn each_of_8191_forms_needs_its_own_features() {
    let many = Description::parse("many.isa", &text(8191), &Default::default()).unwrap();
    let bare = Isa::new(&many, "").unwrap();
    for index in (0..8191).step_by(409).chain([8190]) {
        let ([a, b], line) = (needs(index), format!("i{index}"));
        let word = (index as u16).to_le_bytes();
        let both = bare.with_features(&format!("+f{a},+f{b}")).unwrap();
        assert_eq!(
            *both.encode_alone(&both.parse(&line).unwrap(), 0).unwrap(),
            word
        );
        assert_eq!(
            both.decode_all(&word, 0)
                .next()
                .unwrap()
                .unwrap()
                .to_string(),
            line
        );

        let one = both.with_features(&format!("-f{b}")).unwrap();
        let message = one.parse(&line).unwrap_err().to_string();
        assert!(message.contains(&format!("f{b}")), "{message}");
        assert!(one.decode_all(&word, 0).next().unwrap().is_err());
    }
}

#[test]
fn one_more_condition_is_refused() {
    let failure = Description::parse("many.isa", &text(8192), &Default::default()).unwrap_err();
    assert!(
        failure
            .to_string()
            .contains("more than 8192 distinct conditions")
    );
}
