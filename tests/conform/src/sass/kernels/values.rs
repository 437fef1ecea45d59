//! Inputs for kernels, and how their outputs are compared.

use fastrand::Rng;
use isagen_harness::report::Tally;
use isagen_simulator::Launch;

/// What a result is, and so how it may differ from the expected one. Any two NaNs agree.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Bits that have to be equal.
    Bits,
    /// A float of this many bits.
    Float(u32),
    /// A float that may be a zero of the other sign.
    Extreme(u32),
    /// A float that may be one unit in the last place off.
    Near(u32),
}

/// A launch. Its output is columns of one length, whose cells have `cell` bytes.
pub struct Case {
    /// The kernel, its grid and its input.
    pub launch: Launch,
    /// The size of one result, in bytes.
    pub cell: usize,
    /// What each column holds, and how it is compared.
    pub columns: Vec<(String, Kind)>,
}

/// The threads of a block.
pub const THREADS: usize = 128;

impl Kind {
    fn accepts(self, ours: u64, theirs: u64) -> bool {
        let (Self::Float(bits) | Self::Extreme(bits) | Self::Near(bits)) = self else {
            return ours == theirs;
        };
        let [a, b] = [ours, theirs].map(|x| {
            if bits == 32 {
                f32::from_bits(x as u32).into()
            } else {
                f64::from_bits(x)
            }
        });
        match self {
            _ if a.is_nan() || b.is_nan() => a.is_nan() && b.is_nan(),
            Self::Extreme(_) => a == b,
            Self::Near(_) => ours.abs_diff(theirs) <= 1,
            _ => ours == theirs,
        }
    }
}

impl Case {
    /// `kernel(input, output, n, 2.5f, -0.375, key)` on `count` threads, of which the last 5 are
    /// past `n`. Each column has `cells` cells.
    pub fn new(
        kernel: &str,
        count: usize,
        input: Vec<u8>,
        (cells, cell): (usize, usize),
        columns: Vec<(String, Kind)>,
    ) -> Self {
        let rest = [
            &(count as u32 - 5).to_le_bytes()[..],
            &2.5f32.to_le_bytes(),
            &(-0.375f64).to_le_bytes(),
            &0x1_8765_4321u64.to_le_bytes(),
        ];
        let launch = Launch {
            kernel: kernel.to_owned(),
            blocks: (count / THREADS) as u32,
            threads: THREADS as u32,
            input,
            output: columns.len() * cells * cell,
            rest: rest.concat(),
        };
        Self {
            launch,
            cell,
            columns,
        }
    }

    /// Counts each cell, but shows only the first that differs in a column.
    pub fn compare(&self, place: &str, ours: &[u8], theirs: &[u8], tally: &mut Tally) {
        let length = self.launch.output / self.columns.len();
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |all, &byte| all << 8 | u64::from(byte))
        };
        for (index, (name, kind)) in self.columns.iter().enumerate() {
            let [ours, theirs] = [ours, theirs].map(|all| {
                all[index * length..][..length]
                    .chunks(self.cell)
                    .map(number)
            });
            for (row, (ours, theirs)) in ours.zip(theirs).enumerate() {
                let agree = kind.accepts(ours, theirs);
                tally.case(agree, || {
                    let inputs = self.launch.input.chunks(8).skip(3 * row).map(number);
                    let inputs = Vec::from_iter(inputs.take(if self.cell == 8 { 3 } else { 0 }));
                    let kernel = &self.launch.kernel;
                    format!(
                        "{kernel} on {place}, {name}, row {row} {inputs:x?}: \
                         ours {ours:#x}, expected {theirs:#x}"
                    )
                });
                if !agree {
                    break;
                }
            }
        }
    }
}

/// Random bytes, the same on every run.
pub fn random_bytes(count: usize) -> Vec<u8> {
    let mut random = Rng::with_seed(7);
    (0..count).map(|_| random.u64(..) as u8).collect()
}

/// The bits of the values at which an operation on this type of the IR may go wrong.
pub fn boundaries(ty: &str) -> Vec<u64> {
    let (bits, fraction): (u32, u32) = match ty {
        "float" => (32, 23),
        "double" => (64, 52),
        _ => (ty[1..].parse().unwrap_or(64), 0),
    };
    let (sign, all) = (1u64 << (bits - 1), u64::MAX >> (64 - bits));
    if fraction == 0 {
        let small = [
            0,
            1,
            2,
            7,
            31,
            32,
            33,
            63,
            0x80,
            0xff,
            0x8000,
            0xffff,
            0x7fff_ffff,
            0x8000_0000,
            0xffff_ffff,
        ];
        let large = [
            1 << 32,
            sign - 1,
            sign,
            sign + 1,
            all - 6,
            all,
            0x9e37_79b9_7f4a_7c15,
            (1 << 53) + 1,
            (1 << 24) + 1,
        ];
        let mut values: Vec<u64> = small.into_iter().chain(large).map(|it| it & all).collect();
        values.sort_unstable();
        values.dedup();
        return values;
    }
    let of = |x: f64| {
        if bits == 32 {
            (x as f32).to_bits().into()
        } else {
            x.to_bits()
        }
    };
    let (least, infinity) = (1 << fraction, of(f64::INFINITY));
    let sizes = [
        0,
        1,
        least - 1,
        least,
        of(0.5) - 1,
        of(1.0),
        of(2.0) - 1,
        of(2.5),
        of(3.0),
        of(3e9),
        infinity - 1,
        infinity,
    ];
    sizes
        .into_iter()
        .flat_map(|it| [it, it | sign])
        .chain([of(f64::NAN), of(1e19)])
        .collect()
}
