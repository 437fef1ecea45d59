#[derive(isagen_derive::InstrTable)]
struct Toy;

fn main() {}
