#[derive(isagen_derive::InstrTable)]
#[isa(path = "nowhere.isa")]
struct Toy;

fn main() {}
