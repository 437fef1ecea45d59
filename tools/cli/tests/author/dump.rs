use serde_json::{Value, json};

use crate::{Desk, shipped};

fn dump(isa: &str) -> Value {
    let ran = Desk::with("").run(&["dump", "--isa", isa]);
    serde_json::from_str(&ran.expect(0, &[]).out).unwrap()
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let mut items = list.as_array().unwrap().iter();
    items.find(|item| item["name"] == name).expect(name)
}

#[test]
fn a_form_has_its_bits_operands_and_conditions() {
    let model = dump("toy.isa");
    let add = named(&model["forms"], "ADD");
    assert_eq!(model["version"], 1);
    assert_eq!(
        (&add["encoding"]["mask"], &add["encoding"]["value"]),
        (&json!("0xe0"), &json!("0x60"))
    );
    assert_eq!(named(&add["operands"], "i")["bits"], json!([0, 1, 4]));
    assert_eq!(add["place"], json!({ "file": "toy.isa", "line": 6 }));
    assert_eq!(
        named(&model["forms"], "MUL")["needs"],
        json!([{ "on": ["wide"], "off": [] }])
    );
    let call = json!({ "form": "ADD", "arguments": [{ "operand": 0 }, { "value": 0 }] });
    assert_eq!(
        named(&model["forms"], "CLEAR")["means"],
        json!([{ "if": 1, "calls": [call] }])
    );
}

/// Evaluates `expression` as docs/dump.md says, with the operations that the test below meets.
fn evaluate(model: &Value, expression: &Value, operand: i64, parameters: &[i64]) -> i64 {
    let Some(position) = expression["node"].as_u64() else {
        return expression.as_i64().unwrap();
    };
    let node = &model["nodes"][position as usize];
    let at = |index: usize| evaluate(model, &node["args"][index], operand, parameters);
    match node["op"].as_str().unwrap() {
        "operand" => operand,
        "parameter" => parameters[node["index"].as_u64().unwrap() as usize],
        "if" => at(if at(0) != 0 { 1 } else { 2 }),
        "call" => evaluate(model, &node["args"][0], operand, &[at(1)]),
        "body" => at(0),
        "and" => at(0) & at(1),
        "add" => at(0) + at(1),
        "shift_right" => at(0) >> at(1),
        "equal" => (at(0) == at(1)).into(),
        "not_equal" => (at(0) != at(1)).into(),
        other => panic!("{other}"),
    }
}

#[test]
fn another_program_can_evaluate_its_expressions() {
    let model = dump(&shipped("riscv"));
    let length = |low| evaluate(&model, &model["isa"]["unknown_length"], low, &[]);
    assert_eq!([0x01, 0x13, 0x1f, 0x3f].map(length), [2, 4, 6, 8]);
}

#[cfg(feature = "sass")]
#[test]
fn iadd3_has_every_key_of_the_vendors_layouts() {
    let model = dump("sass");
    let forms = model["forms"].as_array().unwrap().iter();
    let keys: Vec<_> = forms
        .flat_map(|form| form["keys"].as_array().unwrap())
        .collect();
    for carries in ["", "_P", "_P_P"] {
        for source in ["R", "I", "UR", "c[I][I]", "cx[UR][I]"] {
            for carries_in in ["", "_P_P"] {
                let key = json!(format!("IADD3_R{carries}_R_{source}_R{carries_in}"));
                assert!(keys.contains(&&key), "{key}");
            }
        }
    }
}
