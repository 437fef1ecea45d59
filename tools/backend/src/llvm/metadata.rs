//! Reads metadata: the module's flags, the weights of branches and a dialect's annotations.

use super::Reader;
use super::no_effect::NameKind;
use super::scan::decimal;
use crate::error::{Fault, Result};
use crate::ir::{CodeModel, Constant, Setting};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// Where the nodes are that are read once the whole module has been passed.
#[derive(Default)]
pub struct Nodes {
    /// The offset of each numbered tuple's `{`.
    tuples: FxHashMap<u64, usize>,
    /// The offsets of the lists of module flags, and of annotations.
    flags: Vec<usize>,
    annotations: Vec<usize>,
    /// The offset of the flag that asks for the large code model.
    large: Option<usize>,
}

/// A member of a tuple.
enum Item<'s> {
    Text(Cow<'s, [u8]>),
    Value(Constant),
    /// Another tuple, by the offset of its `{`.
    Tuple(usize),
    Other,
}

impl<'s> Reader<'s> {
    /// `!name !node`; gives the node's number if the name is `prof`.
    pub fn attachment(&mut self) -> Result<Option<u32>> {
        if self.scan.sees(b"!tbaa !")
            && let Some((_, end)) = self.scan.short_number(self.scan.at + 7)
        {
            self.scan.move_to(end);
            return Ok(None);
        }
        let at = self.scan.at;
        self.scan.expect(b'!')?;
        let name = self.scan.word();
        self.ignore_word(NameKind::Attachment, name, at)?;
        self.scan.expect(b'!')?;
        let node = decimal(self.scan.word());
        if matches!(self.scan.peek(), b'(' | b'{') && node.is_none() {
            self.scan.skip_group()?;
        }
        let profile = node.filter(|_| name == b"prof");
        Ok(profile.and_then(|number| number.try_into().ok()))
    }

    /// Reads `!name = ...` or `!1 = ...`. A numbered node is read only if something else names it.
    pub fn metadata(&mut self) -> Result<()> {
        let at = self.scan.at;
        self.scan.expect(b'!')?;
        let name = self.scan.word();
        self.scan.expect(b'=')?;
        self.scan.eat_word("distinct");
        self.scan.expect(b'!')?;
        self.scan.word();
        let start = self.scan.at;
        let line = self.scan.skip_line().trim_ascii_end();
        if !matches!(line.last(), Some(b'}' | b')')) {
            self.scan.move_to(start);
            self.scan.skip_group()?;
        }
        let annotations = self.dialect.as_ref().map(|it| it.annotations.as_bytes());
        match decimal(name) {
            Some(number) if line.starts_with(b"{!\"branch_weights\"") => self.weights(number, line),
            Some(number) if line.starts_with(b"{") => {
                self.metadata.tuples.insert(number, start);
            }
            Some(_) => {}
            None if name == b"llvm.module.flags" => self.metadata.flags.push(start),
            None if Some(name) == annotations => self.metadata.annotations.push(start),
            // clang writes an empty `llvm.linker.options` for all C++.
            None if line.starts_with(b"{}") => {}
            None => self.ignore(NameKind::NamedMetadata, name, at)?,
        }
        Ok(())
    }

    /// Notes the chance that the `branch_weights` node in `line` gives, if it has two weights.
    fn weights(&mut self, number: u64, line: &[u8]) {
        let words = line.split(|byte| b" ,}".contains(byte));
        if let [first, second] = words.filter_map(decimal).collect::<Vec<_>>()[..] {
            let (first, second) = (first as f32 + 1.0, second as f32 + 1.0);
            let chance = first / (first + second);
            self.module.chances.insert(number as u32, chance);
        }
    }

    /// The members of the tuple whose `{` is at the offset `start`.
    fn tuple(&mut self, start: usize) -> Result<Vec<Item<'s>>> {
        self.scan.move_to(start);
        self.scan.expect(b'{')?;
        self.list(b'}', |reader| {
            let at = reader.scan.at;
            if reader.scan.eat_word("null") {
                return Ok(Item::Other);
            } else if !reader.scan.eat(b'!') {
                return Ok(Item::Value(reader.typed_constant()?.0));
            }
            match (reader.scan.peek(), reader.scan.at) {
                (b'"', _) => reader.scan.string().map(Item::Text),
                (b'{', start) => reader.scan.skip_group().map(|()| Item::Tuple(start)),
                _ => {
                    let number = reader.scan.number();
                    let number = number.map_err(|_| Fault::new(at, "expected a node's number"))?;
                    let start = reader.metadata.tuples.get(&number);
                    Ok(start.map_or(Item::Other, |&start| Item::Tuple(start)))
                }
            }
        })
    }

    /// Runs `entry` on each tuple of the lists that start at these offsets.
    fn each_entry(
        &mut self,
        lists: Vec<usize>,
        entry: fn(&mut Self, &[Item<'s>], usize) -> Result<()>,
    ) -> Result<()> {
        for list in lists {
            for item in self.tuple(list)? {
                let Item::Tuple(start) = item else {
                    return Err(Fault::new(list, "each entry has to name a tuple"));
                };
                let items = self.tuple(start)?;
                entry(self, &items, start)?;
            }
        }
        Ok(())
    }

    pub fn apply_metadata(&mut self) -> Result<()> {
        let flags = std::mem::take(&mut self.metadata.flags);
        self.each_entry(flags, Self::module_flag)?;
        if let Some(at) = self.metadata.large.filter(|_| self.module.flags.pic) {
            let what = "the large code model in position-independent code";
            return Err(Fault::unsupported(at, what));
        }
        let annotations = std::mem::take(&mut self.metadata.annotations);
        self.each_entry(annotations, Self::annotation)?;
        self.metadata = Nodes::default();
        Ok(())
    }

    fn module_flag(&mut self, items: &[Item<'s>], at: usize) -> Result<()> {
        let [_, Item::Text(key), value] = items else {
            let message = "a module flag has a behaviour, a name and a value";
            return Err(Fault::new(at, message));
        };
        let (number, text) = match value {
            &Item::Value(Constant::Int(number)) => (Some(number), None),
            Item::Text(text) => (None, Some(text)),
            _ => (None, None),
        };
        let flags = &mut self.module.flags;
        match (&**key, number, text) {
            (b"PIC Level", Some(level), _) => flags.pic = level != 0,
            (b"PIE Level", Some(level), _) => flags.pie = level != 0,
            // Every symbol is within the reach of a 32-bit address.
            (b"Code Model", Some(_), _) if self.model.pointer_bits <= 32 => {}
            (b"Code Model", Some(1), _) => flags.code_model = CodeModel::Small,
            (b"Code Model", Some(3), _) => flags.code_model = CodeModel::Medium,
            (b"Code Model", Some(4), _) => {
                (flags.code_model, self.metadata.large) = (CodeModel::Large, Some(at))
            }
            (b"target-abi", _, Some(name)) => {
                let (key, value) = (key.clone(), name.clone());
                flags.abi = Some(Setting { key, value, at }).filter(|_| !name.is_empty());
            }
            (b"stack-protector-guard", _, Some(place)) if **place == *b"global" => {}
            (b"stack-protector-guard-symbol", _, Some(name)) if !name.is_empty() => {
                flags.guard = Some(String::from_utf8_lossy(name).into());
            }
            (b"cf-protection-branch" | b"cf-protection-return", Some(0), _) => {}
            (_, Some(number), _)
                if self.setting_has_no_effect(NameKind::ModuleFlag, key, number.to_string()) => {}
            _ => self.ignore(NameKind::ModuleFlag, key, at)?,
        }
        Ok(())
    }

    /// A global, then pairs of a key and a number or a list of numbers. Each pair becomes a string
    /// attribute of the global, with commas between the numbers.
    fn annotation(&mut self, items: &[Item<'s>], at: usize) -> Result<()> {
        let malformed = || Fault::new(at, "an annotation has a global, then keys and numbers");
        let (id, pairs) = match items {
            [Item::Value(address), pairs @ ..] => (self.module.base_of(address), pairs),
            // The global has been deleted.
            [] | [Item::Other, ..] => return Ok(()),
            _ => return Err(malformed()),
        };
        for pair in pairs.chunks(2) {
            let (Some(id), [Item::Text(key), value]) = (id, pair) else {
                return Err(malformed());
            };
            let list = match *value {
                Item::Tuple(start) => Some(self.tuple(start)?),
                _ => None,
            };
            let items = list.as_deref().unwrap_or(std::slice::from_ref(value));
            let numbers = items.iter().map(|item| match item {
                Item::Value(Constant::Int(number)) => Ok(number.to_string()),
                _ => Err(malformed()),
            });
            let value = numbers.collect::<Result<Vec<_>>>()?.join(",");
            let (key, value) = (key.clone(), value.into_bytes().into());
            let attributes = self.module.globals[id as usize].own_attributes();
            attributes.for_extension.push(Setting { key, value, at });
        }
        Ok(())
    }
}
