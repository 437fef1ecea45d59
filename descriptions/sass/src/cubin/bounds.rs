//! What a kernel asks of its launches, and the registers that this leaves each thread.

use std::fmt;

use isagen_asm::{Error, Result, fail};

use super::architecture::resident;
use super::records::{self, Record, Value};
use super::resources::MOST_REGISTERS;

const WARP: u64 = 32;
/// A multiprocessor deals its warps out to four partitions, each with 512 registers for each lane.
const PARTITIONS: u64 = 4;
const REGISTERS_PER_LANE: u64 = 512;
/// A thread gets its registers in groups of this many.
const REGISTER_GROUP: u32 = 8;
/// ptxas raises any lower limit to this.
const LEAST_LIMIT: u32 = 24;

/// A kernel's launch bounds. Each field is the PTX directive that its comment names, and source
/// text has the same directives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bounds {
    /// `.maxntid`: a block has at most as many threads as the product of these.
    pub most_threads: Option<[u32; 3]>,
    /// `.reqntid`: a block has exactly this shape.
    pub threads: Option<[u32; 3]>,
    /// `.minnctapersm`: this many such blocks should fit one multiprocessor.
    pub least_blocks: Option<u32>,
    /// `.maxnreg`: a thread has at most this many registers.
    pub most_registers: Option<u32>,
    /// `.reqnctapercluster`: a cluster has exactly this shape, in blocks.
    pub cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`: a cluster has at most this many blocks.
    pub most_cluster_blocks: Option<u32>,
    /// `.explicitcluster`: each launch has clusters.
    pub explicit_cluster: bool,
    /// `.blocksareclusters`: a launch gives the size of its grid in clusters.
    pub blocks_are_clusters: bool,
}

/// One field of [`Bounds`].
pub(crate) enum Bound<'a> {
    Shape(&'a mut Option<[u32; 3]>),
    Count(&'a mut Option<u32>),
    Flag(&'a mut bool),
}

impl Bound<'_> {
    /// Sets the field to `numbers`. A shape's missing dimensions are 1.
    pub fn set(self, numbers: &[u32]) -> Result<()> {
        match (self, numbers.len()) {
            (Self::Shape(shape), 1..=3) => {
                shape.insert([1; 3])[..numbers.len()].copy_from_slice(numbers);
            }
            (Self::Count(count), 1) => *count = Some(numbers[0]),
            (Self::Flag(flag), 0) => *flag = true,
            (Self::Shape(_), _) => fail!("expected one to three numbers"),
            (Self::Count(_), _) => fail!("expected one number"),
            (Self::Flag(_), _) => fail!("expected no value"),
        }
        Ok(())
    }

    /// The field's numbers, if it is set.
    fn numbers(&self) -> Option<&[u32]> {
        match self {
            Self::Shape(shape) => shape.as_ref().map(|it| &it[..]),
            Self::Count(count) => count.as_ref().map(std::slice::from_ref),
            Self::Flag(flag) => flag.then_some(&[]),
        }
    }
}

impl Bounds {
    /// Each field with its directive, and the attribute that records it as it stands.
    fn fields(&mut self) -> [(&'static str, Bound<'_>, Option<u8>); 8] {
        use Bound::{Count, Flag, Shape};
        use records::*;
        let (most, exact) = (&mut self.most_threads, &mut self.threads);
        let (cluster, rank) = (&mut self.cluster, &mut self.most_cluster_blocks);
        let (explicit, grid) = (&mut self.explicit_cluster, &mut self.blocks_are_clusters);
        [
            (".maxntid", Shape(most), Some(MAX_THREADS)),
            (".reqntid", Shape(exact), Some(REQNTID)),
            (".minnctapersm", Count(&mut self.least_blocks), None),
            (".maxnreg", Count(&mut self.most_registers), None),
            (".explicitcluster", Flag(explicit), Some(EXPLICIT_CLUSTER)),
            (".reqnctapercluster", Shape(cluster), Some(CTA_PER_CLUSTER)),
            (".maxclusterrank", Count(rank), Some(MAX_CLUSTER_RANK)),
            (".blocksareclusters", Flag(grid), Some(BLOCKS_ARE_CLUSTERS)),
        ]
    }

    /// The field that a directive sets.
    pub(super) fn field(&mut self, directive: &[u8]) -> Option<Bound<'_>> {
        let mut fields = self.fields().into_iter();
        Some(fields.find(|it| it.0.as_bytes() == directive)?.1)
    }

    /// Refuses bounds that no launch on `architecture` can meet, or that contradict each other.
    pub(super) fn check(mut self, architecture: u32) -> Result<()> {
        let is_zero = |bound: &Bound| bound.numbers().is_some_and(|it| it.contains(&0));
        let has_clusters = self.cluster.is_some()
            || self.most_cluster_blocks.is_some()
            || self.explicit_cluster
            || self.blocks_are_clusters;
        let fault = if self.fields().iter().any(|it| is_zero(&it.1)) {
            "a launch bound is at least 1"
        } else if has_clusters && architecture < 90 {
            "clusters need sm_90"
        } else if self.most_threads.is_some() && self.threads.is_some() {
            "a kernel can state the most threads of a block or its exact shape, but not both"
        } else if self.most_cluster_blocks.is_some() && self.cluster.is_some() {
            "a kernel can state the most blocks of a cluster or its exact shape, but not both"
        } else {
            return Ok(());
        };
        Err(Error::new(fault))
    }

    /// The most registers that a thread may have. Like ptxas, this passes over a number of blocks
    /// that no count of registers would let a multiprocessor hold.
    pub(super) fn register_limit(&self, architecture: u32) -> u32 {
        let (most_threads, most_blocks) = resident(architecture);
        let product = |shape: [u32; 3]| {
            shape
                .map(u64::from)
                .into_iter()
                .fold(1, u64::saturating_mul)
        };
        let warps = self
            .most_threads
            .or(self.threads)
            .map(|it| product(it).div_ceil(WARP));
        let for_blocks = |blocks: u32| {
            let warps = warps?.saturating_mul(blocks.into());
            let fits = blocks <= most_blocks && warps <= u64::from(most_threads) / WARP;
            let each = (REGISTERS_PER_LANE / warps.div_ceil(PARTITIONS)) as u32;
            fits.then_some(each - each % REGISTER_GROUP)
        };
        let for_launch = self.least_blocks.and_then(for_blocks).or(for_blocks(1));
        let limits = for_launch.into_iter().chain(self.most_registers);
        limits.fold(MOST_REGISTERS, u32::min).max(LEAST_LIMIT)
    }

    /// The attributes that tell the driver of the bounds.
    pub(super) fn records(mut self, architecture: u32) -> Result<Vec<Record>> {
        if self.blocks_are_clusters && (self.threads.is_none() || self.cluster.is_none()) {
            fail!(
                "a grid can count clusters only if the shapes of a block and a cluster are stated"
            );
        }
        let limit = Value::Half(self.register_limit(architecture) as u16);
        let fields = self.fields().into_iter();
        let stated = fields.filter_map(|(_, bound, attribute)| match bound.numbers()? {
            [] => Some(Record(attribute?, Value::Flag)),
            numbers => Some(Record::words(attribute?, numbers)),
        });
        let limit = Record(records::MAXREG_COUNT, limit);
        Ok(stated.chain([limit]).collect())
    }
}

/// The directives that state the bounds, one to a line.
impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (directive, bound, _) in { *self }.fields() {
            if let Some(numbers) = bound.numbers() {
                let numbers = Vec::from_iter(numbers.iter().map(|it| format!(" {it}")));
                writeln!(f, "{directive}{}", numbers.join(","))?;
            }
        }
        Ok(())
    }
}
