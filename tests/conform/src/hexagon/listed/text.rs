//! The faults of LLVM's assembler.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{AttributeId, Inst, Memory, Style};

use super::{C5_4, Kind, PHYS, SYSTEM, UPDATE, V62, V65};
use super::{first_proven, has_early_system, on, overlooked_predicates, overlooked_update};
use crate::hexagon::assemble;
use crate::hexagon::llvm::{self, Answer, CRASH};
use crate::hexagon::tools::Tools;

/// The reach of a compound's target, in bytes.
const COMPOUND_REACH: i64 = 1024;

/// A packet's text that gave two different answers.
#[derive(Clone, Copy)]
pub struct Text<'a, 't> {
    pub tools: Tools<'a, 't>,
    pub text: &'a str,
    pub ours: &'a Answer<Vec<u8>>,
    pub theirs: &'a Answer<Vec<u8>>,
}

impl Text<'_, '_> {
    /// The fault that explains the difference.
    pub fn fault(self) -> Option<&'static str> {
        let kinds: [Kind<Self>; 11] = [
            ("it crashes on `.new` of one of four vectors", Self::quad),
            (UPDATE, |it| {
                overlooked_update(it.tools, it.only_ours_refuses()?)
            }),
            (C5_4, |it| {
                overlooked_predicates(it.tools, it.only_ours_refuses()?)
            }),
            (PHYS, Self::physical_load),
            (SYSTEM, Self::early_system),
            ("`.hf:rnd` does not parse", Self::rounding),
            (
                "a frame with other registers is paired as the usual one",
                Self::odd_frame,
            ),
            ("an extended half loses its constant", Self::extended_half),
            ("a far number is cut to fit a compound", Self::far_compound),
            (
                "`:mem_noshuf` beside an access that has only slot 0",
                Self::ordered_accesses,
            ),
            (
                "`.new` is refused beside a `.tmp` result that does not feed it",
                Self::idle_temporary,
            ),
        ];
        first_proven(&kinds, self)
    }

    /// Whether both tools give `twin` one answer, or differ only by another fault.
    fn agree_on(self, twin: &str) -> Option<bool> {
        (twin != self.text).then_some(())?;
        let (ours, theirs) = (
            &assemble(self.tools.packer, twin),
            &self.tools.llvm_bytes(twin)?,
        );
        let case = Text {
            text: twin,
            ours,
            theirs,
            ..self
        };
        Some(ours.as_ref().ok() == theirs.as_ref().ok() || case.fault().is_some())
    }

    /// The same, for a twin that changes nothing for us.
    fn is_borne_out_by(self, twin: &str) -> Option<bool> {
        let unchanged = assemble(self.tools.packer, twin).ok() == self.ours.clone().ok();
        Some(unchanged && self.agree_on(twin)?)
    }

    /// Whether LLVM finds what was written in our bytes, or like us has none without a duplex.
    fn ours_is_sound(self) -> Option<bool> {
        let tools = self.tools;
        let Ok(bytes) = self.ours else {
            return llvm::needs_duplex(tools.machine, self.text).ok();
        };
        Some(
            tools.encoded(bytes)?.all == tools.written(self.text)?.all
                && tools.decode_alike(bytes)?,
        )
    }

    fn insts(self) -> Option<Vec<Inst>> {
        Some(self.tools.parse(self.text)?.insts().to_vec())
    }

    /// The text with `insts` in place of its own.
    fn with(self, insts: &[Inst]) -> Option<String> {
        let lines: Vec<_> = insts
            .iter()
            .map(|it| self.tools.print(it, Style::Source))
            .collect();
        Some(format!(
            "{{ {} }}{}",
            lines.join("; "),
            self.text.rsplit_once('}')?.1
        ))
    }

    /// Both give one answer once the store takes the vector's old value.
    fn quad(self) -> Option<bool> {
        (self.theirs.as_ref().err()? == CRASH && self.ours.is_err()).then_some(())?;
        let vector = taken_from_quad(self.tools, self.text)?;
        let (new, old) = (format!("= {vector}.new"), format!("= {vector}"));
        self.agree_on(&self.text.replace(&new, &old))
    }

    fn physical_load(self) -> Option<bool> {
        (self.tools.machine.0 == "hexagonv60" && self.text.contains("memw_phys")).then_some(())?;
        Some(self.theirs.is_err() && on(self.tools, V62).llvm_bytes(self.text)? == *self.ours)
    }

    /// LLVM refuses the packet on this CPU, and gives our bytes on v65.
    fn early_system(self) -> Option<bool> {
        (has_early_system(self.tools, self.text) && self.theirs.is_err()).then_some(())?;
        Some(on(self.tools, V65).llvm_bytes(self.text)? == *self.ours)
    }

    fn rounding(self) -> Option<bool> {
        let twin = self
            .text
            .replace(" .hf:rnd", ".hf:rnd")
            .replace(".hf:rnd", " .hf:rnd");
        Some(self.theirs.is_err() && self.is_borne_out_by(&twin)?)
    }

    /// LLVM's bytes hold what was written, but for the registers of a frame.
    fn odd_frame(self) -> Option<bool> {
        let held = self.tools.encoded(self.theirs.as_ref().ok()?)?.all;
        let written = self.tools.written(self.text)?.all;
        let others = |all: &[String]| {
            let others = all.iter().filter(|line| !line.contains("alloc"));
            (all.len(), others.cloned().collect::<Vec<_>>())
        };
        Some(held != written && others(&held) == others(&written) && self.ours_is_sound()?)
    }

    /// LLVM's bytes end with an extender and a duplex whose first half has no constant for it.
    fn extended_half(self) -> Option<bool> {
        let (before, last) = self.theirs.as_ref().ok()?.split_last_chunk::<4>()?;
        let extender = u32::from_le_bytes(*before.last_chunk()?);
        let halves = self.tools.decode(last)?;
        let [first, _] = halves.insts() else {
            return None;
        };
        let takes_none = self
            .tools
            .packer
            .isa()
            .forms()
            .form(first.form)
            .extendable()
            .is_none();
        Some(extender >> 28 == 0 && takes_none && self.ours_is_sound()?)
    }

    /// With `##` before the far targets that it made compounds of, LLVM gives our answer.
    fn far_compound(self) -> Option<bool> {
        let (mut insts, forms) = (self.insts()?, self.tools.packer.isa().forms());
        let held = self.tools.encoded(self.theirs.as_ref().ok()?)?.all;
        for inst in &mut insts {
            let is_cut = !held.contains(&self.tools.print(inst, Style::Source));
            for (at, field) in forms.fields(inst.form).enumerate() {
                let is_far = !(-COMPOUND_REACH..COMPOUND_REACH).contains(&inst.values[at]);
                inst.marked |=
                    u32::from(field.kind == ClassKind::Relative && is_far && is_cut) << at;
            }
        }
        self.is_borne_out_by(&self.with(&insts)?)
    }

    /// The first of two ordered accesses takes slot 1. If it cannot, LLVM swaps them where we
    /// refuse; if only the second is confined, LLVM refuses or swaps where we keep the order.
    fn ordered_accesses(self) -> Option<bool> {
        self.text.ends_with(":mem_noshuf").then_some(())?;
        let (tools, isa, insts) = (self.tools, self.tools.packer.isa(), self.insts()?);
        let accesses = insts.iter().filter(|inst| isa.memory(inst) != Memory::None);
        let confined: Vec<_> = accesses
            .map(|it| isa.attribute(it, AttributeId::SLOTS) == 1)
            .collect();
        let written = tools.written(self.text)?;
        let is_swapped = |bytes: &[u8]| {
            let held = tools.encoded(bytes)?;
            let [swapped, given] = [&held, &written].map(|it| frames_alike(&it.accesses));
            let [mut all, mut all_given] = [&held, &written].map(|it| frames_alike(&it.all));
            all.sort_unstable();
            all_given.sort_unstable();
            Some(swapped.iter().rev().eq(&given) && all == all_given)
        };
        match (&confined[..], self.ours, self.theirs) {
            // LLVM takes a read-modify-write for both accesses.
            ([true], Ok(_), Err(_)) if insts.iter().any(|it| isa.memory(it) == Memory::Both) => {
                self.is_borne_out_by(self.text.strip_suffix(":mem_noshuf")?)
            }
            ([true, _], Err(_), Ok(theirs)) => is_swapped(theirs),
            ([false, true], Ok(ours), theirs) => {
                let is_wrong = theirs.as_ref().map_or(Some(true), |it| is_swapped(it))?;
                Some(is_wrong && tools.encoded(ours)? == written && tools.decode_alike(ours)?)
            }
            _ => None,
        }
    }

    /// Both take the packet once its `.tmp` result is a vector that nothing else names.
    fn idle_temporary(self) -> Option<bool> {
        self.theirs
            .as_ref()
            .err()?
            .contains("producer")
            .then_some(())?;
        let (before, after) = self.text.split_once(".tmp =")?;
        let (start, vector) = before.rsplit_once(' ')?;
        let is_free = |n: &u32| (n & !3..=n | 3).all(|it| !self.text.contains(&format!("v{it}")));
        let free = (4..32).step_by(2).find(is_free)?;
        let renamed = match vector.contains(':') {
            true => format!("v{}:{free}", free + 1),
            false => format!("v{free}"),
        };
        let twin = format!("{start} {renamed}.tmp ={after}");
        let held = self.tools.encoded(self.ours.as_ref().ok()?)?;
        let is_legal = assemble(self.tools.packer, &twin).is_ok();
        Some(held.all == self.tools.written(self.text)?.all && is_legal && self.agree_on(&twin)?)
    }
}

impl<'a> Text<'a, '_> {
    fn only_ours_refuses(self) -> Option<&'a str> {
        (self.ours.is_err() && self.theirs.is_ok()).then_some(self.text)
    }
}

/// `lines`, without the registers of a frame, which LLVM changes by a fault of its own.
fn frames_alike(lines: &[String]) -> Vec<&str> {
    let lines = lines.iter();
    lines
        .map(|it| if it.contains("alloc") { "frame" } else { it })
        .collect()
}

fn writes_quad(tools: Tools<'_, '_>, inst: &Inst) -> bool {
    let isa = tools.packer.isa();
    let is_quad =
        |it| isa.info().units(it).count() == 4 && isa.info().register_name(it).starts_with('v');
    isa.writes(inst).any(is_quad)
}

/// The name of a new value in `text` that is one of four vectors that an instruction writes.
fn taken_from_quad(tools: Tools<'_, '_>, text: &str) -> Option<String> {
    let (packet, info) = (tools.parse(text)?, tools.packer.isa().info());
    let quads = packet
        .insts()
        .iter()
        .filter(|inst| writes_quad(tools, inst));
    let parts = quads
        .flat_map(|it| tools.packer.isa().writes(it))
        .flat_map(|it| info.units(it));
    let mut names = parts.map(|it| info.register_name(it).to_owned());
    names.find(|name| text.contains(&format!("= {name}.new")))
}
