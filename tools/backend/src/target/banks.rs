//! Turns the classes of a description into the allocator's banks: one for each home, and one for each
//! other class in which a rule keeps a value.

use crate::mir::code::{BankId, Physical};
use crate::mir::graph::Ty;
use crate::target::operators::holds;
use crate::target::registers::{BankPlan, Member, Registers};
use isagen_runtime::select::{Registers as Spans, Selector};
use isagen_runtime::tables::abi::ConventionRow;
use isagen_runtime::tables::select::Source;
use isagen_runtime::{Isa, Register};
use std::collections::BTreeSet;

pub fn numbers(registers: &[Register]) -> Vec<Physical> {
    registers.iter().map(|register| register.0).collect()
}

/// The registers of a class that are no constants, each with its units.
pub struct Class {
    spans: Spans,
    /// The bits in one register, or in one of a span.
    width: u16,
    /// For a span, each has the number of its first register.
    pub members: Vec<Member>,
}

impl Class {
    pub fn new(isa: &Isa, spans: Spans) -> Self {
        let (forms, info) = (isa.forms(), isa.info());
        let all = forms.classes[spans.class.index()].entries.of(forms.entries);
        let mut entries = Vec::from_iter(all.iter().filter(|it| !it.constant));
        entries.retain(|entry| isa.cpu().satisfies(entry.needs));
        entries.sort_by_key(|entry| entry.code);
        let members = entries.chunks_exact(spans.span.max(1).into()).map(|run| {
            let units = run.iter().flat_map(|it| info.units(Register(it.value)));
            (run[0].value, units.map(|unit| unit.0).collect())
        });
        Self {
            spans,
            width: all
                .first()
                .map_or(0, |it| info.registers[usize::from(it.value)].width),
            members: members.collect(),
        }
    }

    /// The register that is made of exactly these units.
    pub fn find(&self, units: &[Physical]) -> Option<Physical> {
        Some(self.members.iter().find(|it| it.1 == units)?.0)
    }

    fn has_units_of(&self, other: &Self) -> bool {
        (self.members.iter().map(|it| &it.1)).eq(other.members.iter().map(|it| &it.1))
    }
}

/// The class behind each bank.
pub struct Banks {
    /// Each class, with the widest type that it is the home of.
    classes: Vec<(Class, Option<Ty>)>,
    /// The bank of each of [`Ty::VALUES`].
    homes: [BankId; Ty::VALUES.len()],
    /// The units that `frame` allocates and the convention does not reserve, best first.
    allocate: Vec<Physical>,
}

impl Banks {
    pub fn new(isa: &Isa, selector: &Selector, convention: &ConventionRow) -> Result<Self, String> {
        let (abi, info) = (isa.target().abi_tables(), isa.info());
        let reserved = convention.reserved.of(abi.registers).iter();
        let reserved = Vec::from_iter(reserved.flat_map(|&it| info.units(it)));
        let allocate = abi.allocate.iter().filter(|it| !reserved.contains(it));
        let mut banks = Self {
            classes: Vec::new(),
            homes: Default::default(),
            allocate: allocate.map(|it| it.0).collect(),
        };
        for ty in Ty::VALUES {
            banks.homes[ty as usize] = banks.add_home(isa, selector, ty)?;
        }
        let arguments = isa.target().select_tables().arguments.iter();
        let made = arguments.filter(|it| it.class.span > 0 && it.source != Source::Omitted);
        for spans in BTreeSet::from_iter(made.map(|it| it.class)) {
            if banks.classes.iter().all(|it| it.0.spans != spans) {
                banks.add_other(isa, Class::new(isa, spans), convention);
            }
        }
        Ok(banks)
    }

    /// The bank for the home of `ty`. Classes that differ only in how many bits they see share the
    /// wider one's bank, so that truncation is no move.
    fn add_home(&mut self, isa: &Isa, selector: &Selector, ty: Ty) -> Result<BankId, String> {
        let name = ty.name();
        if !holds(selector, ty) && !matches!(ty, Ty::I1 | Ty::I32) {
            return Ok(self.homes[Ty::I32 as usize]);
        }
        let Some(&[spans]) = selector.type_named(name).map(|it| selector.home(it)) else {
            return Err(format!(
                "the description must hold {name} in one register or one span"
            ));
        };
        let class = Class::new(isa, spans);
        let shares =
            |it: &(Class, _)| it.0.spans == spans || ty.bits() <= 64 && it.0.has_units_of(&class);
        let bank = self.classes.iter().position(shares);
        match bank.map(|it| &mut self.classes[it]) {
            Some(known) if known.1.is_some_and(|it| it.bits() >= ty.bits()) => {}
            Some(known) => *known = (class, Some(ty)),
            None => self.classes.push((class, Some(ty))),
        }
        Ok(bank.unwrap_or(self.classes.len() - 1) as BankId)
    }

    /// Adds a bank for `class`, unless one can hold its values. If `frame` allocates none of the
    /// class's registers, the rules may use all that have no other job.
    fn add_other(&mut self, isa: &Isa, mut class: Class, convention: &ConventionRow) {
        let (abi, info) = (isa.target().abi_tables(), isa.info());
        if self.holding(&class).is_some() {
            return;
        }
        let is_known = |unit: &Physical| {
            let mut members = self
                .classes
                .iter()
                .filter(|it| it.1.is_some())
                .flat_map(|it| &it.0.members);
            members.any(|it| it.1.contains(unit))
        };
        let lists = [convention.preserved, convention.reserved].map(|it| it.of(abi.registers));
        let jobs = [abi.stack_pointer, abi.frame_pointer, abi.link, abi.scratch];
        let busy = lists.into_iter().flatten().chain(&jobs);
        let busy = Vec::from_iter(busy.flat_map(|&it| info.units(it)).map(|it| it.0));
        (class.members).retain(|it| {
            it.1.iter()
                .all(|unit| is_known(unit) || !busy.contains(unit))
        });
        let units = Vec::from_iter(class.members.iter().flat_map(|it| &it.1).copied());
        if !units
            .iter()
            .any(|it| is_known(it) || self.allocate.contains(it))
        {
            self.allocate.extend(units);
        }
        self.classes.push((class, None));
    }

    /// The narrowest bank that is as wide as `class`, and may allocate one of its registers.
    pub fn holding(&self, class: &Class) -> Option<BankId> {
        let is_free = |it: &&Member| it.1.iter().all(|unit| self.allocate.contains(unit));
        let suits = |own: &Class| {
            let mut free = own.members.iter().filter(is_free);
            own.width >= class.width && free.any(|it| class.find(&it.1).is_some())
        };
        let banks = (0..).zip(&self.classes).filter(|it| suits(&it.1.0));
        Some(banks.min_by_key(|(_, it)| (it.1.is_none(), it.0.width))?.0)
    }

    /// The bank for a value of this class; `None` if no register of the class may be allocated.
    pub fn of_class(&self, isa: &Isa, spans: Spans) -> Option<BankId> {
        let own = self
            .classes
            .iter()
            .position(|it| it.0.spans == spans && it.1.is_some());
        (own.map(|it| it as BankId)).or_else(|| self.holding(&Class::new(isa, spans)))
    }

    #[inline]
    pub fn of_type(&self, ty: Ty) -> BankId {
        self.homes[ty as usize]
    }

    /// The type that copies and stores all of a value of `bank`, if that is a home.
    #[inline]
    pub fn widest_type(&self, bank: BankId) -> Option<Ty> {
        self.classes[usize::from(bank)].1
    }

    /// The allocator's view of the banks; `None` if the registers overlap irregularly, or are too
    /// many.
    pub fn registers(&self, isa: &Isa, convention: &ConventionRow) -> Option<Registers> {
        let (abi, info) = (isa.target().abi_tables(), isa.info());
        let (mut count, width) = (info.registers.len(), |it: Register| {
            info.registers[it.index()].width
        });
        let plans = Vec::from_iter(self.classes.iter().map(|(class, ty)| {
            // A span has no number in the description, so it takes the next.
            let mut members = class.members.clone();
            for member in members.iter_mut().filter(|_| class.spans.span > 1) {
                (member.0, count) = (count as Physical, count + 1);
            }
            let listed = convention.preserved.of(abi.registers).iter();
            let preserved = listed.flat_map(|&register| {
                let is_kept =
                    move |&unit: &Register| width(register) >= class.width.min(width(unit));
                info.units(register).filter(is_kept).map(|it| it.0)
            });
            BankPlan {
                bytes: ty.map_or(0, |it| it.bits().div_ceil(8)),
                members,
                preserved: preserved.collect(),
            }
        }));

        // Numbers follow names, so the parts of each larger register are put side by side first.
        let mut all = Vec::from_iter(plans.iter().flat_map(|it| &it.members).map(|it| &it.1));
        all.sort_by_key(|parts| (!parts.len(), parts[0]));
        let mut seen = vec![false; count];
        let mut units: Vec<_> = all.into_iter().flatten().copied().collect();
        units.retain(|&unit| !std::mem::replace(&mut seen[usize::from(unit)], true));
        let mut registers = Registers::new(count, &units, &plans, &self.allocate)?;
        self.add_views(isa, &mut registers);
        Some(registers)
    }

    /// Gives each register that is in no bank, and lies in one unit, the facts of the narrowest that
    /// can stand for it.
    fn add_views(&self, isa: &Isa, registers: &mut Registers) {
        let info = isa.info();
        let width = |register: Physical| info.registers[usize::from(register)].width;
        let mut holders = vec![Vec::new(); info.registers.len()];
        let classes = self.classes.iter().filter(|it| it.0.spans.span == 1);
        for (register, units) in classes.flat_map(|it| &it.0.members) {
            holders[usize::from(units[0])].extend((units.len() == 1).then_some(*register));
        }
        for register in 0..info.registers.len() as Physical {
            let mut units = info.units(Register(register));
            let (Some(unit), None, None) =
                (units.next(), units.next(), registers.get(register).bank)
            else {
                continue;
            };
            let rank = |it: &&Physical| width(**it).wrapping_sub(width(register));
            if let Some(&holder) = holders[unit.index()].iter().min_by_key(rank) {
                let holder = registers.get(holder).clone();
                let own = &mut registers.all[usize::from(register)];
                (own.mask, own.bank, own.free) = (holder.mask, holder.bank, holder.free);
                (own.parts, own.preserved) = (holder.parts, holder.preserved);
            }
        }
    }
}
