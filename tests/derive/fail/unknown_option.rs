#[derive(isagen_derive::InstrTable)]
#[isa(path = "base.isa", selector)]
struct Toy;

fn main() {}
