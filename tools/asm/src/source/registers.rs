//! `NAME .req REGISTER`: names of the programmer's own for registers.

use hashbrown::HashMap;

use super::arguments::Arguments;
use super::reader::Reader;
use crate::error::{Result, fail, quoted};

/// For each name that `.req` gave, the register's own.
#[derive(Default)]
pub(super) struct RegisterNames(HashMap<Vec<u8>, Vec<u8>, foldhash::fast::RandomState>);

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

impl RegisterNames {
    /// `text` with each name replaced by its register, if it has any.
    #[inline]
    pub fn replace(&self, text: &[u8]) -> Option<Vec<u8>> {
        if self.0.is_empty() {
            return None;
        }
        let (mut replaced, mut any) = (Vec::with_capacity(text.len()), false);
        for word in text.chunk_by(|a, b| is_in_word(a) == is_in_word(b)) {
            // A word after a dot is a suffix.
            let register = self.0.get(word).filter(|_| replaced.last() != Some(&b'.'));
            replaced.extend_from_slice(register.map_or(word, Vec::as_slice));
            any |= register.is_some();
        }
        any.then_some(replaced)
    }
}

impl Reader<'_, '_> {
    pub(super) fn name_register(&mut self, name: &[u8], args: &mut Arguments) -> Result<()> {
        let (info, text) = (self.asm.isa.info(), args.rest());
        let register = self.register_names.replace(text).unwrap_or(text.to_vec());
        let is_register = |text| {
            str::from_utf8(text).is_ok_and(|text| info.register(&text.replace(':', "_")).is_some())
        };
        if !is_register(&register) {
            fail!("{} is not a register", quoted(text));
        }
        if is_register(name) || !name.iter().all(is_in_word) || name[0].is_ascii_digit() {
            let name = quoted(name);
            fail!("{name} cannot name a register; use a word that is not one already");
        }
        self.asm.invalidate_cache();
        self.register_names.0.insert(name.to_vec(), register);
        Ok(())
    }

    pub(super) fn forget_register(&mut self, args: &mut Arguments) -> Result<()> {
        let name = args.word()?;
        if self.register_names.0.remove(name).is_none() {
            fail!("no `.req` gave the name {}", quoted(name));
        }
        Ok(())
    }
}
