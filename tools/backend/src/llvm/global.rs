//! Reads variables and aliases, and what they share with functions: linkage, sections and comdats.

use super::Reader;
use super::scan::show;
use crate::error::{Fault, Result};
use crate::ir::Visibility;
use crate::ir::{Comdat, Constant, Global, GlobalId, GlobalKind, Linkage, Name, TlsModel, TypeId};
use std::borrow::Cow;

/// The personalities that do nothing for a frame with no landing pad.
const PERSONALITIES: [&[u8]; 5] = [
    b"__gcc_personality_v0",
    b"__gxx_personality_v0",
    b"__gnat_eh_personality",
    b"__objc_personality_v0",
    b"rust_eh_personality",
];

impl<'s> Reader<'s> {
    /// The global that `@name` stands for, whether or not it has been declared yet.
    pub fn global(&mut self) -> Result<GlobalId> {
        let at = self.scan.at;
        let name = self.scan.name_after(b'@')?;
        if let Some(&id) = self.globals.get(&name) {
            return Ok(id);
        }
        let name_text: Cow<[u8]> = match &name {
            Name::Number(number) => format!("__unnamed_{number}").into_bytes().into(),
            Name::Text(text) => unmangled(text.clone()),
        };
        if name_text.is_empty() || name_text.contains(&0) {
            let message = "a symbol's name cannot be empty or hold a zero byte";
            return Err(Fault::new(at, message));
        }
        let id = self.module.globals.len() as u32;
        self.module.globals.push(Global {
            name: name_text,
            at,
            ..Global::default()
        });
        self.globals.insert(name, id);
        Ok(id)
    }

    /// Reads linkage, visibility and the like, and says whether they mark a declaration.
    pub fn prefixes(&mut self) -> Result<(Global<'s>, bool)> {
        let (mut global, mut external) = (Global::default(), false);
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
                b"dllimport" | b"dllexport" => {
                    let name = word.escape_ascii();
                    return Err(Fault::unsupported(self.scan.at, format!("`{name}`")));
                }
                // Every global has an address of its own, and no load of one is folded.
                b"unnamed_addr" | b"local_unnamed_addr" | b"externally_initialized" => {}
                b"default" | b"dso_preemptable" | b"thread_local" | b"addrspace" => {}
                _ => break,
            }
            self.scan.take(word);
            match word {
                b"addrspace" => global.space = self.address_space()?,
                b"thread_local" => global.thread_local = Some(self.tls_model()?),
                _ => {}
            }
        }
        global.local |= global.linkage.is_local() || global.visibility != Visibility::Default;
        Ok((global, external))
    }

    fn tls_model(&mut self) -> Result<TlsModel> {
        if !self.scan.eat(b'(') {
            return Ok(TlsModel::GeneralDynamic);
        }
        let model = match self.scan.peek_word() {
            b"localdynamic" => TlsModel::GeneralDynamic,
            b"initialexec" => TlsModel::InitialExec,
            b"localexec" => TlsModel::LocalExec,
            _ => return Err(self.scan.expected("a model of thread-local storage")),
        };
        self.scan.word();
        self.scan.expect(b')').map(|()| model)
    }

    /// Fills in the global `id`, which has only been named so far.
    pub fn declare(&mut self, id: GlobalId, global: Global<'s>, at: usize) -> Result<()> {
        let slot = &mut self.module.globals[id as usize];
        if !matches!(slot.kind, GlobalKind::Unknown) {
            let message = format!("@{} is defined twice", slot.name.escape_ascii());
            return Err(Fault::new(at, message));
        }
        *slot = Global {
            name: std::mem::take(&mut slot.name),
            at,
            ..global
        };
        Ok(())
    }

    /// Reads a variable or an alias.
    pub fn variable(&mut self) -> Result<()> {
        let at = self.scan.at;
        let id = self.global()?;
        self.scan.expect(b'=')?;
        let (mut global, external) = self.prefixes()?;
        global.kind = match self.scan.peek_word() {
            b"global" | b"constant" => {
                let constant = self.scan.word() == b"constant";
                let (value, ty) = match external {
                    true => (None, self.ty()?),
                    false => self.typed_constant().map(|(it, ty)| (Some(it), ty))?,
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
                let ty = self.ty()?;
                // An alias of a type with a size has that size.
                self.module.types.lay_out(ty);
                self.scan.expect(b',')?;
                let pointer = match self.scan.peek_word() {
                    b"getelementptr" | b"bitcast" | b"inttoptr" => TypeId::PTR,
                    _ => self.pointer_type()?,
                };
                GlobalKind::Alias(ty, self.constant(pointer)?)
            }
            b"ifunc" => return Err(Fault::unsupported(self.scan.at, "`ifunc`")),
            _ => return Err(self.scan.expected("`global`, `constant` or `alias`")),
        };
        while self.scan.eat(b',') {
            self.suffix(id, &mut global)?;
        }
        while matches!(self.scan.peek(), b'#' | b'"') {
            self.suffix(id, &mut global)?;
        }
        self.declare(id, global, at)
    }

    /// One attribute after a variable's value or a function's parameters.
    pub fn suffix(&mut self, id: GlobalId, global: &mut Global<'s>) -> Result<()> {
        let (at, word) = (self.scan.at, self.scan.peek_word());
        match word {
            b"" if self.scan.eat(b'#') => self.members.push((id, self.scan.number()?)),
            b"" if self.scan.peek() == b'!' => drop(self.attachment()?),
            b"unnamed_addr" | b"local_unnamed_addr" => self.scan.take(word),
            b"section" | b"align" | b"addrspace" | b"comdat" | b"personality" => {
                self.scan.take(word);
                match word {
                    b"section" => {
                        global.section = Some(self.scan.string()?).filter(|it| !it.is_empty());
                    }
                    b"align" => global.align = self.alignment()?.into(),
                    b"addrspace" => global.space = self.address_space()?,
                    b"comdat" => global.comdat = Some(self.comdat(id)?),
                    _ => {
                        self.personality(at)?;
                        global.own_attributes().unwind_table = true;
                    }
                }
            }
            _ => self.attribute(global.own_attributes())?,
        }
        Ok(())
    }

    /// Checks a function's personality. A landing pad is refused where it stands, so a known
    /// personality is never needed.
    fn personality(&mut self, at: usize) -> Result<()> {
        let name = match self.typed_constant()?.0 {
            Constant::Address(id, 0) => &*self.module.globals[id as usize].name,
            _ => b"",
        };
        if PERSONALITIES.contains(&name) {
            return Ok(());
        }
        let name = name.escape_ascii();
        Err(Fault::unsupported(at, format!("the personality `{name}`")))
    }

    fn comdat_name(&mut self) -> Result<Cow<'s, [u8]>> {
        Ok(match self.scan.name_after(b'$')? {
            Name::Text(text) => text,
            number => show(&number).into_bytes().into(),
        })
    }

    /// What follows the word `comdat`. The group is named like the global unless it says otherwise.
    fn comdat(&mut self, id: GlobalId) -> Result<Comdat<'s>> {
        let mut name = self.module.globals[id as usize].name.clone();
        if self.scan.eat(b'(') {
            name = self.comdat_name()?;
            self.scan.expect(b')')?;
        }
        Ok(Comdat {
            name: unmangled(name),
            deduplicate: true,
        })
    }

    pub fn comdat_definition(&mut self) -> Result<()> {
        let name = unmangled(self.comdat_name()?);
        self.scan.expect(b'=')?;
        self.scan.expect_word("comdat")?;
        let at = self.scan.at;
        let deduplicate = match self.scan.word() {
            b"any" => true,
            b"nodeduplicate" | b"noduplicates" => false,
            other => {
                let other = other.escape_ascii();
                return Err(Fault::unsupported(at, format!("`comdat {other}` in ELF")));
            }
        };
        self.comdats.insert(name, deduplicate);
        Ok(())
    }

    /// Gives each global's comdat the kind that its definition states.
    pub fn apply_comdats(&mut self) -> Result<()> {
        for global in &mut self.module.globals {
            if let Some(comdat) = &mut global.comdat {
                let name = comdat.name.escape_ascii();
                let undefined = || Fault::new(global.at, format!("${name} is not defined"));
                comdat.deduplicate = *self.comdats.get(&comdat.name).ok_or_else(undefined)?;
            }
        }
        Ok(())
    }

    /// Marks the globals that `llvm.used` lists.
    pub fn mark_retained(&mut self) {
        let list = self.globals.get(&Name::Text(b"llvm.used"[..].into()));
        let list = list.and_then(|&id| self.module.global(id).initializer());
        let Some((_, Constant::Aggregate(members))) = list else {
            return;
        };
        let bases = members.iter().filter_map(|it| self.module.base_of(it));
        for id in bases.collect::<Vec<_>>() {
            self.module.globals[id as usize].retained = true;
        }
    }
}

/// A name without the leading byte 1, which asks for no mangling. The back end mangles nothing.
fn unmangled(name: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    match &*name {
        [1, rest @ ..] => rest.to_vec().into(),
        _ => name,
    }
}
