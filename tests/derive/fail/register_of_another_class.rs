#[derive(isagen_derive::InstrTable)]
#[isa(path = "base.isa")]
struct Toy;

fn main() {
    toy::build::add(toy::reg::R0, toy::reg::F1, toy::reg::R2);
}
