#[derive(isagen_derive::InstrTable)]
#[isa(path = "fail/several_mistakes.isa")]
struct Toy;

fn main() {
    let _ = Toy::cpu("");
}
