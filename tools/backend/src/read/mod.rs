//! Reads LLVM's textual IR, checking types as it goes.
//!
//! Everything but the functions' bodies is read first. Each body is then read when it is to be
//! compiled, so only one is in memory, and that one is in the cache.

mod constant;
mod function;
mod instruction;
mod memory;
mod scan;
mod types;

pub use constant::binary;

use crate::error::{Fault, Result};
use crate::ir::{
    Global, GlobalId, GlobalKind, Linkage, Module, Name, Protection, Type, TypeId, Types,
    Visibility,
};
use memchr::memmem;
use rustc_hash::FxHashMap;
use scan::{Scanner, decimal, show};

/// What the reader must know of the target.
#[derive(Clone, Copy)]
pub struct DataModel<'t> {
    /// The first part of the target's triple.
    pub architecture: &'t str,
    /// The convention that marks a kernel. If there is one, pointers may have address spaces.
    pub kernel: &'t str,
    pub shared_space: u64,
    pub pointer_bits: u32,
    pub max_align: u64,
}

pub struct Reader<'s> {
    scan: Scanner<'s>,
    pub module: Module<'s>,
    /// The functions that are defined, in the order of the text.
    pub defined: Vec<GlobalId>,
    model: DataModel<'s>,
    /// The last address space that was read, and whether the convention of kernels has been.
    space: u64,
    kernel: bool,
    depth: u32,
    /// The instruction being read allows contraction.
    contract: bool,
    named: FxHashMap<Name<'s>, TypeId>,
    globals: FxHashMap<Name<'s>, GlobalId>,
    /// For each function, the blocks whose address is taken.
    labels: FxHashMap<GlobalId, FxHashMap<Name<'s>, GlobalId>>,
    /// Functions and their attribute groups.
    groups: Vec<(GlobalId, u64)>,
    /// What each attribute group says, as the global that has only it.
    attributes: FxHashMap<u64, Global<'s>>,
    locals: function::Locals<'s>,
}

pub fn read<'s>(text: &'s [u8], model: DataModel<'s>) -> Result<Reader<'s>> {
    if text.starts_with(b"BC\xc0\xde") {
        return Err(Fault::unsupported(
            0,
            "bitcode; turn it into text with llvm-dis",
        ));
    }
    if text.len() > i32::MAX as usize {
        return Err(Fault::unsupported(0, "files of over 2 GiB"));
    }
    let mut reader = Reader {
        scan: Scanner::new(text),
        module: Module {
            types: Types::new(model.pointer_bits, model.max_align),
            globals: Vec::new(),
            pic: false,
            chances: FxHashMap::default(),
        },
        defined: Vec::new(),
        model,
        space: 0,
        kernel: false,
        depth: 0,
        contract: false,
        named: FxHashMap::default(),
        globals: FxHashMap::default(),
        labels: FxHashMap::default(),
        groups: Vec::new(),
        attributes: FxHashMap::default(),
        locals: function::Locals::default(),
    };
    while !reader.scan.at_end() {
        reader.item(model)?;
    }
    reader.finish()?;
    Ok(reader)
}

fn function_attribute(word: &[u8], at: usize, global: &mut Global) -> Result<()> {
    match word {
        b"returns_twice" => global.returns_twice = true,
        b"ssp" | b"sspstrong" => global.protection = global.protection.max(Protection::Exposed),
        b"sspreq" => global.protection = Protection::Always,
        b"naked" | b"strictfp" | b"safestack" | b"shadowcallstack" => {
            let name = word.escape_ascii();
            return Err(Fault::unsupported(at, format!("the attribute `{name}`")));
        }
        _ => {}
    }
    Ok(())
}

impl<'s> Reader<'s> {
    fn item(&mut self, model: DataModel) -> Result<()> {
        let at = self.scan.at;
        match self.scan.peek() {
            b'%' => return self.type_definition(),
            b'@' => return self.variable(),
            b'!' => return self.metadata(),
            b'$' | b'^' => {
                self.scan.skip_line();
                return Ok(());
            }
            _ => {}
        }
        match self.scan.peek_word() {
            b"define" | b"declare" => self.declaration(),
            b"target" => self.target(model),
            b"attributes" => self.attribute_group(),
            b"source_filename" => {
                self.scan.word();
                self.scan.expect(b'=')?;
                self.scan.string().map(drop)
            }
            b"module" => Err(Fault::unsupported(at, "inline assembly")),
            _ => Err(self
                .scan
                .expected("a function, a global, a type or metadata")),
        }
    }

    fn target(&mut self, model: DataModel) -> Result<()> {
        self.scan.word();
        let triple = self.scan.eat_word("triple");
        if !triple {
            self.scan.expect_word("datalayout")?;
        }
        self.scan.expect(b'=')?;
        let at = self.scan.at;
        let text = self.scan.string()?;
        let mut parts = text.split(|&byte| byte == b'-');
        let foreign = if triple {
            !text.is_empty() && parts.next() != Some(model.architecture.as_bytes())
        } else {
            parts.any(|part| match part.strip_prefix(b"p:") {
                Some(sizes) => !sizes.starts_with(format!("{}:", model.pointer_bits).as_bytes()),
                None => part == b"E",
            })
        };
        if foreign {
            let (text, ours) = (text.escape_ascii(), model.architecture);
            return Err(Fault::new(
                at,
                format!("the module is for \"{text}\", not for {ours}"),
            ));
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
        let twice = Fault::new(
            at,
            format!("%{} is defined twice, or too late", show(&name)),
        );
        if !matches!(self.scan.peek(), b'{' | b'<') {
            let ty = self.ty()?;
            return self.named.insert(name, ty).map_or(Ok(()), |_| Err(twice));
        }
        let body = self.structure()?;
        let types = &mut self.module.types;
        let id = *self.named.entry(name).or_insert_with(|| types.opaque());
        if *types.get(id) != Type::Opaque {
            return Err(twice);
        }
        types.define(id, body);
        Ok(())
    }

    /// The global that `@name` stands for, whether or not it has been declared yet.
    fn global(&mut self) -> Result<GlobalId> {
        let at = self.scan.at;
        let name = self.scan.name_after(b'@')?;
        if let Some(&id) = self.globals.get(&name) {
            return Ok(id);
        }
        let text = match &name {
            Name::Number(number) => format!("__unnamed_{number}").into_bytes().into(),
            // A leading 1 asks for no mangling, and there is none.
            Name::Text(text) if text.first() == Some(&1) => text[1..].to_vec().into(),
            Name::Text(text) => text.clone(),
        };
        let global = Global {
            name: text,
            at,
            ..Global::default()
        };
        if global.name.is_empty() || global.name.contains(&0) {
            return Err(Fault::new(
                at,
                "a symbol's name cannot be empty or hold a zero byte",
            ));
        }
        let id = self.module.globals.len() as u32;
        self.module.globals.push(global);
        self.globals.insert(name, id);
        Ok(id)
    }

    /// Linkage, visibility and the like.
    fn prefixes(&mut self) -> Result<(Global<'s>, bool)> {
        let mut global = Global::default();
        let mut external = false;
        loop {
            let word = self.scan.peek_word();
            match word {
                b"private" => global.linkage = Linkage::Private,
                b"internal" => global.linkage = Linkage::Internal,
                b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" => {
                    global.linkage = Linkage::Weak;
                }
                b"extern_weak" => (global.linkage, external) = (Linkage::ExternWeak, true),
                b"external" => external = true,
                b"common" => global.linkage = Linkage::Common,
                b"appending" => global.linkage = Linkage::Appending,
                b"available_externally" => global.linkage = Linkage::AvailableExternally,
                b"hidden" => global.visibility = Visibility::Hidden,
                b"protected" => global.visibility = Visibility::Protected,
                b"dso_local" => global.local = true,
                b"thread_local" => global.thread_local = true,
                b"unnamed_addr" => global.mergeable = true,
                b"default"
                | b"dso_preemptable"
                | b"local_unnamed_addr"
                | b"addrspace"
                | b"externally_initialized" => {}
                _ => break,
            }
            self.scan.take(word);
            if word == b"addrspace" {
                self.address_space()?;
                global.shared = self.space != 0 && self.space == self.model.shared_space;
            } else if self.scan.peek() == b'(' {
                self.scan.skip_group()?;
            }
        }
        global.local |= matches!(global.linkage, Linkage::Private | Linkage::Internal)
            || global.visibility != Visibility::Default;
        Ok((global, external))
    }

    fn declare(&mut self, id: GlobalId, global: Global<'s>, at: usize) -> Result<()> {
        let slot = &mut self.module.globals[id as usize];
        if !matches!(slot.kind, GlobalKind::Unknown) {
            return Err(Fault::new(
                at,
                format!("@{} is defined twice", slot.name.escape_ascii()),
            ));
        }
        *slot = Global {
            name: std::mem::take(&mut slot.name),
            at,
            ..global
        };
        Ok(())
    }

    fn variable(&mut self) -> Result<()> {
        let at = self.scan.at;
        let id = self.global()?;
        self.scan.expect(b'=')?;
        let (mut global, external) = self.prefixes()?;
        global.kind = match self.scan.peek_word() {
            b"global" | b"constant" => {
                let constant = self.scan.word() == b"constant";
                let ty = if external {
                    self.ty()?
                } else {
                    self.sized_type()?
                };
                let value = if external {
                    None
                } else {
                    Some(self.constant(ty)?)
                };
                let value = value.filter(|_| global.linkage != Linkage::AvailableExternally);
                GlobalKind::Variable {
                    ty,
                    constant,
                    value,
                }
            }
            b"alias" => {
                self.scan.word();
                self.ty()?;
                self.scan.expect(b',')?;
                if !matches!(self.scan.peek_word(), b"getelementptr" | b"bitcast") {
                    self.ty()?;
                }
                GlobalKind::Alias(self.constant(TypeId::PTR)?)
            }
            b"ifunc" => return Err(Fault::unsupported(self.scan.at, "`ifunc`")),
            _ => return Err(self.scan.expected("`global`, `constant` or `alias`")),
        };
        while self.scan.eat(b',') {
            self.suffix(id, &mut global)?;
        }
        while self.scan.peek() == b'#' {
            self.suffix(id, &mut global)?;
        }
        self.declare(id, global, at)
    }

    /// One attribute after a variable's value or a function's parameters.
    fn suffix(&mut self, id: GlobalId, global: &mut Global<'s>) -> Result<()> {
        let at = self.scan.at;
        if self.scan.eat(b'#') {
            self.groups.push((id, self.scan.number()?));
            return Ok(());
        }
        match self.scan.word() {
            b"section" => global.section = Some(self.scan.string()?),
            b"align" => global.align = self.alignment()?.into(),

            b"addrspace" => self.address_space()?,
            b"personality" => return Err(Fault::unsupported(at, "exceptions (`personality`)")),
            word @ (b"gc" | b"prefix" | b"prologue") => {
                return Err(Fault::unsupported(at, format!("`{}`", word.escape_ascii())));
            }
            b"partition" | b"code_model" => drop(self.scan.string()?),
            b"" if self.scan.peek() == b'!' => drop(self.attachment()?),
            b"" if self.scan.peek() == b'"' => {
                self.scan.string()?;
                if self.scan.eat(b'=') {
                    self.scan.string()?;
                }
            }
            b"" => return Err(self.scan.expected("an attribute")),
            _ if self.scan.peek() == b'(' => self.scan.skip_group()?,
            word => function_attribute(word, at, global)?,
        }
        Ok(())
    }

    /// `!name !node`; returns the node's number if the name is `prof`.
    fn attachment(&mut self) -> Result<Option<u32>> {
        if self.scan.sees(b"!tbaa !")
            && let Some((_, end)) = self.scan.short_number(self.scan.at + 7)
        {
            self.scan.move_to(end);
            return Ok(None);
        }
        self.scan.expect(b'!')?;
        let profile = self.scan.word() == b"prof";
        self.scan.expect(b'!')?;
        let node = self.scan.word();
        if matches!(self.scan.peek(), b'(' | b'{') && decimal(node).is_none() {
            self.scan.skip_group()?;
        }
        Ok(decimal(node)
            .filter(|_| profile)
            .and_then(|number| number.try_into().ok()))
    }

    fn attribute_group(&mut self) -> Result<()> {
        self.scan.word();
        self.scan.expect(b'#')?;
        let number = self.scan.number()?;
        self.scan.expect(b'=')?;
        self.scan.expect(b'{')?;
        while !self.scan.eat(b'}') {
            function_attribute(
                self.scan.peek_word(),
                self.scan.at,
                self.attributes.entry(number).or_default(),
            )?;
            self.scan.skip_group()?;
        }
        Ok(())
    }

    /// Metadata is skipped, but for the module's flags and the weights of branches.
    fn metadata(&mut self) -> Result<()> {
        self.scan.expect(b'!')?;
        let number = decimal(self.scan.word()).and_then(|number| u32::try_from(number).ok());
        self.scan.expect(b'=')?;
        self.scan.eat_word("distinct");
        self.scan.expect(b'!')?;
        self.scan.word();
        let start = self.scan.at;
        let line = self.scan.skip_line();
        if !matches!(line.trim_ascii_end().last(), Some(b'}' | b')')) {
            self.scan.move_to(start);
            self.scan.skip_group()?;
        }
        let flag = |text: &[u8]| line.starts_with(b"{i32 ") && memmem::find(line, text).is_some();
        if flag(b"!\"stack-protector-guard") && !flag(b"!\"global\"") {
            return Err(Fault::unsupported(
                start,
                "a stack guard other than `__stack_chk_guard`",
            ));
        } else if flag(b"!\"PIC Level\"") {
            self.module.pic = !line.trim_ascii_end().ends_with(b" 0}");
        } else if let (Some(number), true) = (number, line.starts_with(b"{!\"branch_weights\"")) {
            let words = line.split(|byte| b" ,}".contains(byte));
            if let [first, second] = words.filter_map(decimal).collect::<Vec<_>>()[..] {
                let (first, second) = (first as f32 + 1.0, second as f32 + 1.0);
                self.module.chances.insert(number, first / (first + second));
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        let globals = &mut self.module.globals;
        for (function, group) in self.groups.drain(..) {
            if let Some(group) = self.attributes.get(&group) {
                let function = &mut globals[function as usize];
                function.returns_twice |= group.returns_twice;
                function.protection = function.protection.max(group.protection);
            }
        }
        self.check_declared(0)?;
        let globals = &self.module.globals;
        let bodiless = |id: &GlobalId| {
            !matches!(
                globals[*id as usize].kind,
                GlobalKind::Function { defined: true }
            )
        };
        let stray = self
            .labels
            .iter()
            .filter(|(function, _)| bodiless(function));
        self.check_labels(stray.flat_map(|(_, labels)| labels.values().copied()))
    }

    /// Refuses the first of these labels, for which no block was found.
    fn check_labels(&self, missing: impl Iterator<Item = GlobalId>) -> Result<()> {
        let at = missing
            .map(|label| self.module.globals[label as usize].at)
            .min();
        at.map_or(Ok(()), |at| {
            Err(Fault::new(
                at,
                "`blockaddress` names no block after an entry",
            ))
        })
    }

    /// Refuses a global from `first` on that has only been named.
    fn check_declared(&self, first: usize) -> Result<()> {
        match self.module.globals[first..]
            .iter()
            .find(|global| matches!(global.kind, GlobalKind::Unknown))
        {
            Some(global) => Err(Fault::new(
                global.at,
                format!("@{} is not declared", global.name.escape_ascii()),
            )),
            None => Ok(()),
        }
    }
}
