//! Reads functions: their headers, blocks and local names.

use super::Reader;
use super::scan::{Scanner, show};
use crate::error::{Fault, Result};
use crate::ir::{
    BlockId, Function, Global, GlobalId, GlobalKind, Linkage, Name, Passing, TypeId, ValueId,
};
use memchr::memmem;
use rustc_hash::FxHashMap;

/// What a local name stands for.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// A value's or block's id plus one; 0 if the name is new.
    id: u32,
    is_block: bool,
    defined: bool,
}

/// The names in the function being read.
#[derive(Default)]
pub struct Locals<'s> {
    numbered: Vec<Slot>,
    named: FxHashMap<Name<'s>, Slot>,
    /// The number of the next value or block that has no name.
    next: u32,
    /// The names that were used before they were defined, each with the offset of that use.
    early: Vec<(Name<'s>, u32)>,
}

impl<'s> Locals<'s> {
    #[inline(always)]
    fn slot(&mut self, name: &Name<'s>) -> &mut Slot {
        match *name {
            Name::Number(number @ ..0x40_0000) => {
                if self.numbered.len() <= number as usize {
                    self.numbered.resize(number as usize + 64, Slot::default());
                }
                &mut self.numbered[number as usize]
            }
            _ => self.named_slot(name),
        }
    }

    #[inline(never)]
    fn named_slot(&mut self, name: &Name<'s>) -> &mut Slot {
        self.named.entry(name.clone()).or_default()
    }

    /// The id of the value `%number`, if that name has been met before.
    #[inline(always)]
    fn known_value(&self, number: u32) -> Option<u32> {
        let slot = self.numbered.get(number as usize)?;
        slot.id.checked_sub(1).filter(|_| !slot.is_block)
    }

    /// The id of a block or a value that is being used, or being defined if `defines` is set. A new name
    /// gets the id `fresh`.
    #[inline(always)]
    fn id(
        &mut self,
        name: &Name<'s>,
        (fresh, is_block): (usize, bool),
        defines: bool,
        at: usize,
    ) -> Result<u32> {
        let slot = self.slot(name);
        let new = slot.id == 0;
        if new {
            (slot.id, slot.is_block) = (fresh as u32 + 1, is_block);
        } else if slot.is_block != is_block {
            return Err(misnamed(name, at, "is both a block and a value"));
        }
        if defines && std::mem::replace(&mut slot.defined, true) {
            return Err(misnamed(name, at, "is defined twice"));
        }
        let id = slot.id - 1;
        match *name {
            Name::Number(number) if defines => self.next = number.saturating_add(1),
            _ if new && !defines => self.early.push((name.clone(), at as u32)),
            _ => {}
        }
        Ok(id)
    }
}

#[cold]
fn misnamed(name: &Name, at: usize, why: &str) -> Fault {
    Fault::new(at, format!("%{} {why}", show(name)))
}

impl<'s> Reader<'s> {
    /// Declares a function, and skips its body.
    pub fn declaration(&mut self) -> Result<()> {
        let (at, mut function) = (self.scan.at, Function::default());
        let (mut global, has_body) = self.header(&mut function)?;
        let defined = has_body && global.linkage != Linkage::AvailableExternally;
        global.kind = GlobalKind::Function { defined };
        let says = |it: &Passing| Passing { align: 0, ..*it } != Passing::default();
        global.signature.0 = function.result_extension;
        if function.params.iter().any(says) {
            global.signature.1 = function.params[..].into();
        }
        self.declare(function.global, global, at)?;
        self.defined.extend(defined.then_some(function.global));
        let start = self.scan.at;
        // A block whose address is taken has to be known before its function is compiled.
        let takes_address = |body| memmem::find(body, b"blockaddress").is_some();
        if has_body && self.scan.skip_braces().is_none_or(takes_address) {
            self.scan.move_to(start);
            self.body(&mut function)?;
        }
        Ok(())
    }

    /// Reads one of [`Self::defined`] into `function`.
    pub fn function(&mut self, id: GlobalId, function: &mut Function<'s>) -> Result<()> {
        let known = self.module.globals.len();
        function.clear();
        self.scan.move_to(self.module.globals[id as usize].at);
        self.header(function)?;
        self.members.clear();
        self.body(function)?;
        self.check_declared(known)?;
        let Some(mut labels) = self.labels.get(&id).cloned() else {
            return Ok(());
        };
        for block in &mut function.blocks[1..] {
            block.address = labels.remove(&block.name);
        }
        self.check_labels(labels.into_values())
    }

    /// Reads the function that `text` starts with, which is no part of the module.
    pub fn routine(&mut self, text: &'s [u8]) -> Result<Function<'s>> {
        let own = std::mem::replace(&mut self.scan, Scanner::new(text));
        let mut function = Function::default();
        let header = self.header(&mut function);
        let read = header.and_then(|_| self.body(&mut function));
        self.scan = own;
        read.map(|()| function)
    }

    /// Reads a function up to its body. Gives its global, and whether a body follows.
    fn header(&mut self, function: &mut Function<'s>) -> Result<(Global<'s>, bool)> {
        let at = self.scan.at;
        let has_body = self.scan.word() == b"define";
        while self.scan.peek() == b'!' {
            self.attachment()?;
        }
        let (mut global, _) = self.prefixes()?;
        self.saw_dialect_convention = false;
        function.result_extension = self.value_attributes()?.extension;
        global.has_dialect_convention = self.saw_dialect_convention;
        function.result = self.ty()?;
        if has_body && function.result != TypeId::VOID {
            self.check_value_type(function.result, at)?;
        }
        function.global = self.global()?;
        self.locals.numbered.clear();
        self.locals.named = FxHashMap::default();
        self.locals.next = 0;
        self.scan.expect(b'(')?;
        self.list(b')', |reader| reader.parameter(function, has_body))?;
        super::call::check_result_pointer(&function.params, function.result, at)?;
        let ended = |scan: &Scanner| match has_body {
            true => scan.peek() == b'{',
            false => scan.new_line,
        };
        while !self.scan.at_end() && !ended(&self.scan) {
            self.suffix(function.global, &mut global)?;
        }
        Ok((global, has_body))
    }

    fn parameter(&mut self, function: &mut Function<'s>, has_body: bool) -> Result<()> {
        if function.variadic {
            return Err(self.scan.error("`...` must be the last parameter"));
        }
        function.variadic = self.scan.eat_word("...");
        if function.variadic {
            return Ok(());
        }
        let ty = if has_body {
            self.value_type()?
        } else {
            self.ty()?
        };
        function.params.push(self.passing(ty)?);
        let at = self.scan.at;
        let name = (self.scan.peek() == b'%').then(|| self.scan.name_after(b'%'));
        self.define_value(function, name.transpose()?, ty, at)
            .map(drop)
    }

    /// The attributes of a parameter or argument of this type.
    pub fn passing(&mut self, ty: TypeId) -> Result<Passing> {
        let at = self.scan.at;
        let passing = self.value_attributes()?;
        if passing.by_value.is_some() && self.module.types.space(ty).is_none() {
            return Err(Fault::new(at, "only a pointer can be `byval`"));
        } else if passing.is_result && self.module.types.space(ty).is_none() {
            return Err(Fault::new(at, "only a pointer can be `sret`"));
        }
        Ok(passing)
    }

    fn body(&mut self, function: &mut Function<'s>) -> Result<()> {
        self.scan.expect(b'{')?;
        loop {
            self.block(function)?;
            if self.scan.eat(b'}') {
                break;
            }
        }
        let mut early = std::mem::take(&mut self.locals.early);
        for (name, at) in early.drain(..) {
            if !self.locals.slot(&name).defined {
                return Err(misnamed(&name, at as usize, "is not defined"));
            }
        }
        self.locals.early = early;
        Ok(())
    }

    fn block(&mut self, function: &mut Function<'s>) -> Result<()> {
        let at = self.scan.at;
        let ends_label = |end| self.scan.byte(end) == b':';
        let number = self.scan.short_number(at).filter(|it| ends_label(it.1));
        let name = if let Some((number, end)) = number {
            self.scan.move_to(end + 1);
            Name::Number(number)
        } else if self.scan.peek() == b'"' || ends_label(at + self.scan.peek_word().len()) {
            let name = self.scan.name()?;
            self.scan.expect(b':')?;
            name
        } else {
            Name::Number(self.locals.next)
        };
        let id = self.block_id(function, name, true, at)?;
        function.start_block(id);
        loop {
            if self.scan.sees(b"#dbg_") {
                self.scan.skip_line();
            } else if self.instruction(function)?.ends_block() {
                return Ok(());
            }
        }
    }

    #[inline(always)]
    fn block_id(
        &mut self,
        function: &mut Function<'s>,
        name: Name<'s>,
        defines: bool,
        at: usize,
    ) -> Result<BlockId> {
        let fresh = function.blocks.len();
        let id = self.locals.id(&name, (fresh, true), defines, at)?;
        if id as usize == fresh {
            function.add_block(name);
        }
        Ok(id)
    }

    /// `%name`, naming a block.
    pub fn block_name(&mut self, function: &mut Function<'s>) -> Result<BlockId> {
        let at = self.scan.at;
        let name = self.scan.name_after(b'%')?;
        self.block_id(function, name, false, at)
    }

    #[inline(always)]
    fn value_id(
        &mut self,
        function: &mut Function<'s>,
        name: &Name<'s>,
        (ty, defines): (TypeId, bool),
        at: usize,
    ) -> Result<ValueId> {
        let fresh = function.values.len();
        let id = self.locals.id(name, (fresh, false), defines, at)?;
        if id as usize == fresh {
            function.add_value(ty, None);
        }
        if function.ty(id) != ty {
            let [here, other] = [ty, function.ty(id)].map(|ty| self.module.types.show(ty));
            let message = format!("%{} is {here} here but {other} above", show(name));
            return Err(Fault::new(at, message));
        }
        Ok(id)
    }

    /// Defines a parameter or a result. With no `name`, it takes the next number.
    #[inline]
    pub fn define_value(
        &mut self,
        function: &mut Function<'s>,
        name: Option<Name<'s>>,
        ty: TypeId,
        at: usize,
    ) -> Result<ValueId> {
        let name = name.unwrap_or(Name::Number(self.locals.next));
        self.value_id(function, &name, (ty, true), at)
    }

    /// A local or a constant of a known type.
    #[inline]
    pub fn value(&mut self, function: &mut Function<'s>, ty: TypeId) -> Result<ValueId> {
        if let Some((number, end)) = self.scan.local_number()
            && let Some(id) = self.locals.known_value(number)
            && function.ty(id) == ty
        {
            self.scan.move_to(end);
            return Ok(id);
        }
        self.new_value(function, ty)
    }

    /// [`Self::value`] for anything but a numbered value that has been met before.
    #[inline(never)]
    fn new_value(&mut self, function: &mut Function<'s>, ty: TypeId) -> Result<ValueId> {
        let at = self.scan.at;
        if self.scan.peek() == b'%' {
            let name = self.scan.name_after(b'%')?;
            return self.value_id(function, &name, (ty, false), at);
        }
        Ok(function.add_value(ty, Some(self.constant(ty)?)))
    }
}
