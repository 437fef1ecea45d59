//! `.if` and its kin.

use super::arguments::Arguments;
use super::reader::Reader;
use crate::build::Definition;
use crate::error::{Error, Location, Result, fail};

/// An `.if` whose `.endif` is still to come.
pub(super) struct Condition {
    pub location: Location,
    /// Whether the branch now being read is assembled.
    pub active: bool,
    /// Whether no later branch can be active: one has been, or the whole `.if` is skipped.
    decided: bool,
    in_else: bool,
}

impl Reader<'_, '_> {
    /// Runs the directive `name`, if it is a conditional.
    pub(super) fn conditional(&mut self, name: &[u8], args: &mut Arguments) -> Result<bool> {
        if name.starts_with(b".if") {
            self.conditions.push(Condition {
                location: self.asm.location,
                active: false,
                decided: self.is_skipping(),
                in_else: false,
            });
        } else if !matches!(name, b".elseif" | b".else" | b".endif") {
            return Ok(false);
        }
        let Some(mut condition) = self.conditions.pop() else {
            fail!("there is no open `.if`")
        };
        if name == b".endif" {
            return Ok(true);
        }
        let holds = match name {
            _ if condition.in_else => Err(Error::new("this `.if` already had its `.else`")),
            _ if condition.decided => {
                args.rest();
                Ok(false)
            }
            b".else" => Ok(true),
            _ => self.test(name, args),
        };
        condition.active = matches!(holds, Ok(true));
        condition.decided |= !matches!(holds, Ok(false));
        condition.in_else |= name == b".else";
        self.conditions.push(condition);
        holds.map(|_| true)
    }

    #[inline]
    pub(super) fn is_skipping(&self) -> bool {
        self.conditions.last().is_some_and(|it| !it.active)
    }

    fn test(&mut self, name: &[u8], args: &mut Arguments) -> Result<bool> {
        Ok(match name {
            b".if" | b".elseif" | b".ifne" => args.integer(self.asm)? != 0,
            b".ifeq" => args.integer(self.asm)? == 0,
            b".ifgt" => args.integer(self.asm)? > 0,
            b".ifge" => args.integer(self.asm)? >= 0,
            b".iflt" => args.integer(self.asm)? < 0,
            b".ifle" => args.integer(self.asm)? <= 0,
            b".ifdef" | b".ifndef" | b".ifnotdef" => {
                let symbols = &self.asm.symbols;
                let symbol = symbols.find(&args.symbol_name()?);
                let defined =
                    symbol.is_some_and(|id| symbols[id].definition != Definition::Undefined);
                defined == (name == b".ifdef")
            }
            b".ifb" | b".ifnb" => args.rest().is_empty() == (name == b".ifb"),
            b".ifc" | b".ifnc" => {
                let sides = args.rest().splitn(2, |&byte| byte == b',');
                let mut sides = sides.map(<[u8]>::trim_ascii);
                let (left, right @ Some(_)) = (sides.next(), sides.next()) else {
                    fail!("expected two texts with a comma between");
                };
                (left == right) == (name == b".ifc")
            }
            b".ifeqs" | b".ifnes" => {
                let left = args.string()?;
                args.expect(b',')?;
                (left == args.string()?) == (name == b".ifeqs")
            }
            _ => return Err(self.unknown_directive(name)),
        })
    }
}
