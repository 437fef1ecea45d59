//! Which bytes of a section are data, and which CPU its code is for.
//!
//! Mapping symbols say so: one starts data, and another starts code and may have a CPU's name after
//! its own, as `$xrv64i2p1_zbb1p0` does. A variable with a size is data too.

use std::collections::HashMap;

use isagen_runtime::tables::object::ObjectTables;
use isagen_runtime::{Cpu, FeatureSet, Isa};

use super::outline::section_of;
use crate::object::isa_string::cpu_named;
use crate::object::{Attribute, Image, ImageSymbol, SymbolKind};

/// What starts at an address. Of several at one address, the greatest stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark<'f> {
    /// Code goes on as it was before a variable.
    EndOfVariable,
    /// Code, with the name of its CPU, which may be empty.
    Code(&'f [u8]),
    Data,
}

/// What `symbol` says, if it is a mapping symbol.
pub(super) fn mark<'f>(tables: &ObjectTables, symbol: &ImageSymbol<'f>) -> Option<Mark<'f>> {
    let name = symbol.name;
    let after = |mark: &str| {
        name.strip_prefix(mark.as_bytes())
            .filter(|_| !mark.is_empty())
    };
    match (after(tables.data_symbol), after(tables.code_symbol)) {
        _ if symbol.kind != 0 || symbol.binding != 0 => None,
        (Some(_), _) => Some(Mark::Data),
        // A dot starts a suffix that only makes the name unique.
        (_, cpu) => cpu?.split(|&byte| byte == b'.').next().map(Mark::Code),
    }
}

/// The start of a [`Region`].
struct Switch {
    /// The section and the address.
    at: (usize, u64),
    is_data: bool,
    /// The position of the region's CPU in [`Mapping::cpus`].
    cpu: usize,
}

/// Bytes that are all data, or all code for one CPU.
pub(super) struct Region<'m> {
    pub is_data: bool,
    pub cpu: &'m Cpu,
    /// The address of the next region of the section.
    pub end: Option<u64>,
}

/// The regions of all of a file's sections.
pub(super) struct Mapping {
    /// In order of section and address.
    switches: Vec<Switch>,
    /// The file's own CPU, and then those that symbols name.
    cpus: Vec<Cpu>,
}

impl Mapping {
    /// `isa` has the file's CPU, and `choose` has the last word on those that symbols name.
    pub fn new(image: &Image, isa: Isa, choose: &dyn Fn(Cpu) -> Cpu) -> Self {
        let (file, unnamed) = (*isa.cpu(), features_beyond_attributes(image, &isa));
        let (mut cpus, mut switches) = (vec![file], Vec::<Switch>::new());
        let mut by_features = HashMap::from([(file.features(), 0)]);
        let mut position = |cpus: &mut Vec<Cpu>, features: FeatureSet| {
            *by_features.entry(features).or_insert_with(|| {
                cpus.push(choose(isa.features().cpu_with(features)));
                cpus.len() - 1
            })
        };
        let mut by_name = HashMap::new();
        for (at, mark) in marks(image, isa.target().object_tables()) {
            let last = switches.last().filter(|it| it.at.0 == at.0);
            let (was_data, before) = last.map_or((false, 0), |it| (it.is_data, it.cpu));
            let cpu = match mark {
                Mark::Data | Mark::EndOfVariable => before,
                // After data, some assemblers name no CPU if it is the file's, and others if it is
                // the one before the data.
                Mark::Code([]) if was_data => {
                    let both = cpus[before].features() | file.features();
                    position(&mut cpus, both)
                }
                Mark::Code([]) => 0,
                Mark::Code(name) => *by_name.entry(name).or_insert_with(|| {
                    let named = cpu_named(&isa, name);
                    named.map_or(0, |cpu| position(&mut cpus, cpu.features() | unnamed))
                }),
            };
            let is_data = mark == Mark::Data;
            switches.push(Switch { at, is_data, cpu });
        }
        Self { switches, cpus }
    }

    /// The region that holds `address` in `section`.
    pub fn at(&self, section: usize, address: u64) -> Region<'_> {
        let next = (self.switches).partition_point(|it| it.at <= (section, address));
        let is_own = |it: &&Switch| it.at.0 == section;
        let last = self.switches[..next].last().filter(is_own);
        Region {
            is_data: last.is_some_and(|it| it.is_data),
            cpu: &self.cpus[last.map_or(0, |it| it.cpu)],
            end: self.switches.get(next).filter(is_own).map(|it| it.at.1),
        }
    }
}

/// Every mark with its section and address, in order.
fn marks<'f>(image: &Image<'f>, tables: &ObjectTables) -> Vec<((usize, u64), Mark<'f>)> {
    let mut marks = Vec::new();
    for symbol in &image.symbols {
        let (section, address) = (section_of(symbol), symbol.address);
        marks.extend(mark(tables, symbol).map(|mark| ((section, address), mark)));
        if symbol.kind == SymbolKind::Object as u8 && symbol.size != 0 {
            let end = address.saturating_add(symbol.size);
            marks.push(((section, address), Mark::Data));
            marks.push(((section, end), Mark::EndOfVariable));
        }
    }
    marks.sort_unstable();
    marks
}

/// The features of `isa` that the CPU in the file's attributes lacks. They come from the header or
/// from the caller, so a name in a symbol does not take them away.
fn features_beyond_attributes(image: &Image, isa: &Isa) -> FeatureSet {
    let attributes = image.attributes(isa.target().object_tables());
    let named = attributes.iter().find_map(|it| match &it.value {
        Attribute::Text(name) => cpu_named(isa, name).ok(),
        Attribute::Number(_) => None,
    });
    isa.cpu().features() & !named.unwrap_or(*isa.cpu()).features()
}
