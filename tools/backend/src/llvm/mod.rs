//! Reads LLVM's textual IR, and gives each instruction to the IR's [builder](crate::ir::build).
//!
//! Everything but the functions' bodies is read first. Each body is then read when it is to be
//! compiled, so only one is in memory, and that one is in the cache.
//!
//! Nothing is skipped unread: each attribute, flag and kind of metadata is obeyed, is listed in
//! [`no_effect`], or is refused by name.

mod assembly;
mod attributes;
mod call;
mod constant;
mod expression;
mod function;
mod global;
mod instruction;
mod literal;
mod memory;
mod metadata;
mod no_effect;
mod scan;
mod target;
mod types;

pub use expression::binary;
pub use target::{architecture_of, triple_has};

use crate::error::{Fault, Result};
use crate::ir::{Attributes, GlobalId, GlobalKind, Module, Name, Type, TypeId, Types};
use isagen_runtime::Isa;
use isagen_runtime::tables::abi::{AbiTables, ConventionRow};
use no_effect::NameKind;
use rustc_hash::{FxHashMap, FxHashSet};
use scan::{Scanner, show};
use std::borrow::Cow;
use std::sync::Arc;

/// What the reader must know of the target. What the reader does depends only on the
/// architecture, and on no other feature of the CPU.
#[derive(Clone, Copy)]
pub struct DataModel<'t> {
    pub isa: Isa<'t>,
    pub abi: &'t AbiTables<'t>,
    /// Any convention of the architecture.
    pub convention: &'t ConventionRow,
    pub pointer_bits: u32,
}

/// What an extension lets a module say beyond plain IR. With a dialect, the reader also leaves the
/// string attributes that it does not obey in [`Attributes::for_extension`].
pub struct Dialect<'t> {
    /// A calling convention besides C's.
    pub convention: &'t str,
    /// The named metadata whose entries are further attributes of globals.
    pub annotations: &'t str,
    /// The address spaces besides 0.
    pub address_spaces: Vec<u32>,
}

/// A module's text, of which all but the functions' bodies has been read.
pub struct Reader<'s> {
    scan: Scanner<'s>,
    pub module: Module<'s>,
    /// The functions that are defined, in the order of the text.
    pub defined: Vec<GlobalId>,
    model: DataModel<'s>,
    /// The address spaces whose pointers the data layout makes unlike the others.
    odd_spaces: Vec<u64>,
    dialect: Option<Dialect<'s>>,
    /// Whether the last attributes that were read had the dialect's calling convention.
    saw_dialect_convention: bool,
    /// How deeply the type or the constant being read is nested.
    depth: u32,
    /// Whether the instruction being read has the flag `contract` or `fast`.
    contract: bool,
    /// The size of the access of the instruction being read, if that is atomic; otherwise 0.
    atomic_bytes: u32,
    /// The named types.
    named: FxHashMap<Name<'s>, TypeId>,
    globals: FxHashMap<Name<'s>, GlobalId>,
    /// Whether the linker keeps only one of each comdat.
    comdats: FxHashMap<Cow<'s, [u8]>, bool>,
    /// For each function, the blocks whose address is taken.
    labels: FxHashMap<GlobalId, FxHashMap<Name<'s>, GlobalId>>,
    /// Globals, and the numbers of their attribute groups.
    members: Vec<(GlobalId, u64)>,
    /// Each attribute group, with the offset of its first attribute.
    groups: FxHashMap<u64, (Arc<Attributes<'s>>, usize)>,
    /// The names that have been found to have no effect.
    harmless: FxHashSet<(u8, &'s [u8])>,
    /// The result of sorting each distinct `target-features`, of which a module has few.
    feature_lists: FxHashMap<Cow<'s, [u8]>, target::FeatureList>,
    metadata: metadata::Nodes,
    locals: function::Locals<'s>,
}

/// Reads all of a module but the bodies of its functions.
pub fn read<'s>(
    text: &'s [u8],
    model: DataModel<'s>,
    dialect: Option<Dialect<'s>>,
) -> Result<Reader<'s>> {
    if text.starts_with(b"BC\xc0\xde") {
        let what = "bitcode; turn it into text with llvm-dis";
        return Err(Fault::unsupported(0, what));
    }
    if text.len() > i32::MAX as usize {
        return Err(Fault::unsupported(0, "files of over 2 GiB"));
    }
    let model = model.for_module(text);
    let mut reader = Reader {
        scan: Scanner::new(text),
        module: Module::new(Types::new(
            model.pointer_bits,
            model.convention.max_align.into(),
        )),
        defined: Vec::new(),
        model,
        odd_spaces: Vec::new(),
        dialect,
        saw_dialect_convention: false,
        depth: 0,
        contract: false,
        atomic_bytes: 0,
        named: FxHashMap::default(),
        globals: FxHashMap::default(),
        comdats: FxHashMap::default(),
        labels: FxHashMap::default(),
        members: Vec::new(),
        groups: FxHashMap::default(),
        harmless: FxHashSet::default(),
        feature_lists: FxHashMap::default(),
        metadata: Default::default(),
        locals: function::Locals::default(),
    };
    while !reader.scan.at_end() {
        reader.item()?;
    }
    reader.finish()?;
    Ok(reader)
}

impl<'s> Reader<'s> {
    /// Refuses a module that was read for another target or architecture than that of `model`.
    pub fn check_model(&self, model: DataModel) -> Result<()> {
        let [own, other] = [self.model, model].map(|it| {
            let layout = (it.pointer_bits, it.convention.max_align);
            (it.architecture(), layout, it.abi.allocate)
        });
        if own == other {
            return Ok(());
        } else if own.2 != other.2 || own.0 == other.0 {
            return Err(Fault::new(0, "the module was read for another target"));
        }
        let message = format!(
            "the module is for {}, and the CPU is for {}",
            own.0, other.0
        );
        Err(Fault::new(self.module.triple.at, message))
    }

    fn item(&mut self) -> Result<()> {
        let at = self.scan.at;
        match self.scan.peek() {
            b'%' => return self.type_definition(),
            b'@' => return self.variable(),
            b'!' => return self.metadata(),
            b'$' => return self.comdat_definition(),
            // A summary for link-time optimisation.
            b'^' => {
                self.scan.skip_line();
                return Ok(());
            }
            _ => {}
        }
        match self.scan.peek_word() {
            b"define" | b"declare" => self.declaration(),
            b"target" => self.target(),
            b"attributes" => self.attribute_group(),
            b"source_filename" => {
                self.scan.word();
                self.scan.expect(b'=')?;
                self.scan.string().map(drop)
            }
            b"module" => {
                self.scan.word();
                self.scan.expect_word("asm")?;
                self.empty_template(at)
            }
            _ => Err(self
                .scan
                .expected("a function, a global, a type or metadata")),
        }
    }

    /// Whether `name` is on the back end's list of what has no effect, or on the description's.
    fn has_no_effect(&self, kind: NameKind, name: &[u8]) -> bool {
        let abi = self.model.abi;
        let general = kind.names().iter().flat_map(|names| names.split(' '));
        let own = abi.no_effect.iter().map(|it| it.text(abi.text));
        // A feature's sign keeps `-*` from standing for names of other kinds.
        let mut patterns = general
            .chain(own.filter(|it| it.starts_with(['+', '-']) == (kind == NameKind::Feature)));
        patterns.any(|pattern| no_effect::fits(pattern, name))
    }

    /// Whether a key has no effect, or has none with this value.
    fn setting_has_no_effect(&self, kind: NameKind, key: &[u8], value: impl AsRef<[u8]>) -> bool {
        self.has_no_effect(kind, key)
            || self.has_no_effect(kind, &[key, b"=", value.as_ref()].concat())
    }

    /// Refuses a name that the reader does not obey, unless it has no effect.
    fn ignore(&self, kind: NameKind, name: &[u8], at: usize) -> Result<()> {
        match self.has_no_effect(kind, name) {
            true => Ok(()),
            false => Err(refusal(kind, name, at)),
        }
    }

    /// [`Self::ignore`] for a word of the text, which is likely to come again.
    #[inline]
    fn ignore_word(&mut self, kind: NameKind, word: &'s [u8], at: usize) -> Result<()> {
        if !self.harmless.contains(&(kind as u8, word)) {
            self.ignore(kind, word, at)?;
            self.harmless.insert((kind as u8, word));
        }
        Ok(())
    }

    fn type_definition(&mut self) -> Result<()> {
        let at = self.scan.at;
        let name = self.scan.name_after(b'%')?;
        self.scan.expect(b'=')?;
        self.scan.expect_word("type")?;
        if self.scan.eat_word("opaque") {
            return Ok(());
        }
        let twice = || {
            Fault::new(
                at,
                format!("%{} is defined twice, or too late", show(&name)),
            )
        };
        if !matches!(self.scan.peek(), b'{' | b'<') {
            let ty = self.ty()?;
            let earlier = self.named.insert(name.clone(), ty);
            return earlier.map_or(Ok(()), |_| Err(twice()));
        }
        let body = self.structure()?;
        let id = self.named_type(name.clone());
        if *self.module.types.get(id) != Type::Opaque {
            return Err(twice());
        }
        self.module.types.define(id, body);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.apply_groups()?;
        self.apply_comdats()?;
        self.apply_metadata()?;
        self.check_declared(0)?;
        self.mark_retained();
        let has_body = |id| {
            matches!(
                self.module.global(id).kind,
                GlobalKind::Function { defined: true }
            )
        };
        let stray = self.labels.iter().filter(|it| !has_body(*it.0));
        self.check_labels(stray.flat_map(|(_, labels)| labels.values().copied()))
    }

    /// Refuses the first of the `missing` labels, for which no block was found.
    fn check_labels(&self, missing: impl Iterator<Item = GlobalId>) -> Result<()> {
        let first = missing.map(|label| self.module.global(label).at).min();
        let message = "`blockaddress` names no block after an entry";
        first.map_or(Ok(()), |at| Err(Fault::new(at, message)))
    }

    /// Refuses a global, from the one with the id `first` on, that has been named and not declared.
    fn check_declared(&self, first: usize) -> Result<()> {
        let mut globals = self.module.globals[first..].iter();
        let Some(global) = globals.find(|it| matches!(it.kind, GlobalKind::Unknown)) else {
            return Ok(());
        };
        let name = global.name.escape_ascii();
        Err(Fault::new(global.at, format!("@{name} is not declared")))
    }
}

/// The error for a name that is neither obeyed nor known to have no effect.
#[cold]
fn refusal(kind: NameKind, name: &[u8], at: usize) -> Fault {
    let (noun, name) = (kind.noun(), String::from_utf8_lossy(name));
    Fault::unsupported(at, format!("the {noun} `{}`", name.escape_debug()))
}
