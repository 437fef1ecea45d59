#[derive(isagen_derive::InstrTable)]
#[isa(path = "base.isa")]
enum Toy {}

fn main() {}
