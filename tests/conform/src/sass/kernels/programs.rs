//! Seeded kernels in CUDA C whose threads part and meet in every way that C has.

use anyhow::Result;
use fastrand::Rng;

use super::build::Module;
use super::samples::on_words;
use crate::Options;

const KERNELS: usize = 12;

struct Writer {
    random: Rng,
    labels: usize,
}

impl Writer {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn variable(&mut self) -> &'static str {
        self.pick(&["a", "b", "c", "w", "z", "own[a % 4]", "cells[t]"])
    }

    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.random.usize(..8) {
                0 => format!("{}u", self.random.u64(..) as u32 >> self.random.usize(..32)),
                1 => self
                    .pick(&["t", "n", "key", "in[b % 64]", "others[t ^ 1]"])
                    .into(),
                _ => self.variable().into(),
            };
        }
        let (x, y) = (self.value(depth - 1), self.value(depth - 1));
        match self.random.usize(..12) {
            0 => format!("({x} {} ({y} | 1))", self.pick(&["/", "%"])),
            1 => format!("({x} {} ({y} & 31))", self.pick(&["<<", ">>"])),
            2 => format!("({} ? {x} : {y})", self.condition()),
            3 => format!(
                "((u64)({}){x} + {y})",
                self.pick(&["short", "signed char", "int"])
            ),
            _ => format!(
                "({x} {} {y})",
                self.pick(&["+", "-", "*", "^", "&", "|", "^ ~"])
            ),
        }
    }

    fn condition(&mut self) -> String {
        match self.random.usize(..6) {
            0 => format!(
                "({} {} {})",
                self.condition(),
                self.pick(&["&&", "||"]),
                self.condition()
            ),
            1 => format!("(n >> {} & 1)", self.random.usize(..8)),
            2 => format!("({} < {})", self.value(0), self.value(0)),
            _ => format!("({} >> {} & 1)", self.value(0), self.random.usize(..8)),
        }
    }

    fn block(&mut self, depth: u32, exits: &[&str]) -> String {
        let statements: Vec<_> = (0..=self.random.usize(..3))
            .map(|_| self.statement(depth, exits))
            .collect();
        format!("{{\n{}\n}}", statements.join("\n"))
    }

    /// A random statement. `exits` are the jumps that may leave it, such as `break`.
    fn statement(&mut self, depth: u32, exits: &[&str]) -> String {
        self.labels += 1;
        let name = self.labels;
        match self.random.usize(..if depth == 0 { 3 } else { 10 }) {
            0 if !exits.is_empty() => format!("if {} {};", self.condition(), self.pick(exits)),
            0..3 => format!("{} += {};", self.variable(), self.value(2)),
            3 | 4 => format!("if {} {}", self.condition(), self.block(depth - 1, exits)),
            5 => format!(
                "if {} {} else {}",
                self.condition(),
                self.block(depth - 1, exits),
                self.block(depth - 1, exits)
            ),
            6 | 7 => {
                let (count, body) = (
                    self.value(0),
                    self.block(depth - 1, &[exits, &["break", "continue"]].concat()),
                );
                format!("for (u32 i{name} = {count} % 5; i{name} > 0; i{name}--) {body}")
            }
            8 => {
                let cases: String = (0..4)
                    .map(|case| format!("case {case}: {}\n", self.statement(depth - 1, &["break"])))
                    .collect();
                format!("switch ({} % 6) {{\n{cases}}}", self.value(0))
            }
            _ => format!(
                "{{ {} past{name}:; }}",
                self.block(depth - 1, &[exits, &[&format!("goto past{name}")]].concat())
            ),
        }
    }

    /// Stretches of divergent code between barriers, some of them in a loop.
    fn kernel(&mut self, index: usize) -> String {
        let [first, second] = [(); 2].map(|()| self.block(3, &[]));
        let last = self.block(3, &["return"]);
        format!(
            "KERNEL k{index}(const u32 *in, u64 *out, u32 n, float, double, u64 key) {{
            __shared__ u32 cells[128], others[128];
            u32 t = threadIdx.x, a = in[ID], b = in[ID + 1], c = t, own[4] = {{a, b, 3, 4}};
            u64 w = key * a, z = b;
            cells[t] = a, others[t] = b;
            __syncthreads();
            {first}
            for (u32 round = n % 3; round > 0; round--) {{
                __syncthreads();
                others[t] = cells[t] + c;
                __syncthreads();
                {second}
            }}
            out[ID] = a + b + c + w + z;
            {last}
            out[ID] ^= a * b + c + w * z + own[b % 4] + cells[t];
            }}\n"
        )
    }
}

/// A module of random kernels for each seed.
pub fn all(options: &Options) -> Result<Vec<Module>> {
    let module = |seed| {
        let mut writer = Writer {
            random: Rng::with_seed(seed),
            labels: 0,
        };
        let kernels: String = (0..KERNELS).map(|index| writer.kernel(index)).collect();
        let cases = on_words((0..KERNELS).map(|index| format!("k{index}")));
        Module::of_cuda(
            &format!("programs{seed}"),
            &format!("#include \"cuda.h\"\n{kernels}"),
            cases,
        )
    };
    (0..if options.quick { 2 } else { 25 })
        .map(module)
        .collect()
}
