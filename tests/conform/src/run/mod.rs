//! The emulator and the descriptions' behaviours against qemu.

mod programs;
pub mod states;

pub(crate) const CHECKS: &[crate::Check] = &[
    ("riscv", |options| {
        states::check_forms("riscv", options.count(100, 1_000), !options.quick)
    }),
    ("hexagon", |options| {
        states::check_forms("hexagon", options.count(4, 1_000), !options.quick)
    }),
    ("aarch64", |options| {
        states::check_forms("aarch64", options.count(10, 1_000), !options.quick)
    }),
    ("packets", |options| {
        states::check_packets(options.count(2_000, 100_000), !options.quick)
    }),
    ("page", |_| states::check_page()),
    ("programs", programs::workloads),
    ("vectorised", programs::vectorised),
    ("rva23", programs::rva23),
    ("system-calls", programs::system_calls),
    ("database", programs::database),
    ("debugger", programs::debugger),
];
