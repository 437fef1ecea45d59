//! The faults of LLVM's assembler.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{AttributeId, Inst, Memory, Style};

use super::{BAD_PRODUCER, C5_4, Fault, PHYS, SYSTEM, UPDATE, V60, V62, V65, Verdict, Words};
use super::{has_early_system, on, overlooked_predicates, overlooked_update};
use crate::hexagon::llvm::{self, Answer, is_crash};
use crate::hexagon::tools::Tools;
use crate::hexagon::{Machine, assemble, disassemble};

/// The reach of a compound's target, in bytes.
const COMPOUND_REACH: i64 = 1024;

const FULL: Machine<'_> = Machine::FULL;

type Proof = fn(Text<'_, '_>) -> Option<bool>;

pub(super) const FAULTS: [Fault<Proof, &str>; 11] = [
    Fault {
        name: "it crashes on `.new` from an instruction that writes four vectors",
        examples: &[
            (FULL, "{ v3:0.w = vrmpyz(v4.b,r0.b); vmem(r1+#0) = v1.new }"),
            (
                FULL,
                "{ v3:0.w = vrmpyz(v4.b,r0.b++); if (cmp.gt(r0.new,#31)) jump:nt 4 }",
            ),
        ],
        proof: |it| it.quad(),
    },
    Fault {
        name: UPDATE,
        examples: &[(FULL, "{ v0.tmp = vmem(r0++#1); r0 = #1 }")],
        proof: |it| overlooked_update(it.tools, it.only_ours_refuses()?),
    },
    Fault {
        name: C5_4,
        examples: &[(FULL, "{ c5:4 = r1:0; p0 = cmp.eq(r2,r3) }")],
        proof: |it| overlooked_predicates(it.tools, it.only_ours_refuses()?),
    },
    Fault {
        name: PHYS,
        examples: &[(V60, "{ r0 = memw_phys(r1,r2) }")],
        proof: |it| it.physical_load(),
    },
    Fault {
        name: SYSTEM,
        examples: &[(V60, "{ tlbw(r1:0,r2) }")],
        proof: |it| it.early_system(),
    },
    Fault {
        name: "`.hf:rnd` does not parse",
        examples: &[(FULL, "{ v4.h = v18.hf:rnd }")],
        proof: |it| it.rounding(),
    },
    Fault {
        name: "a frame with other registers is paired as the usual one",
        examples: &[
            (FULL, "{ r3:2 = deallocframe(r4):raw; r0 = #1 }"),
            // LLVM cannot decode this `vrmpy` either.
            (
                V62,
                "{ r3 = r3; v31:30.uw = vrmpy(v7.ub,r1:0.ub); r7:6 = dealloc_return(r30):raw }",
            ),
        ],
        proof: |it| it.odd_frame(),
    },
    Fault {
        name: "an extended half loses its constant",
        examples: &[(FULL, "{ r0 = ##-1; memw(r1+#0) = r2 }")],
        proof: |it| it.extended_half(),
    },
    Fault {
        name: "a far number is cut to fit a compound",
        examples: &[(FULL, "{ r0 = #1; jump 4096 }")],
        proof: |it| it.far_compound(),
    },
    Fault {
        name: "`:mem_noshuf` beside an access that has only slot 0",
        examples: &[
            (FULL, "{ memw(r1+#0) += #1 }:mem_noshuf"),
            (
                FULL,
                "{ vmem(r4++m0):scatter_release; r10 = memw(r29+#-4) }:mem_noshuf",
            ),
            (FULL, "{ allocframe(#256); r10 = memw(r11+#0) }:mem_noshuf"),
        ],
        proof: |it| it.ordered_accesses(),
    },
    Fault {
        name: "`.new` is refused or misplaced beside a second write that does not feed it",
        examples: &[
            (
                FULL,
                "{ v3 = v2; if (p3) v3.tmp = vmem(r0+#0); if (p1) vmem(r1+#0) = v3.new }",
            ),
            (
                FULL,
                "{ if (p1) v6 = v1; v6.tmp = v6; vmem(r2++#3):nt = v6.new }",
            ),
            // LLVM takes this one if the first two change places.
            (
                FULL,
                "{ v3.tmp = vmem(r0+#0); if (p3) v3 = v2; if (p1) vmem(r1+#0) = v3.new }",
            ),
            (
                FULL,
                "{ if (!p3) v3 = v2; v2:3.tmp = vcombine(v29,v7); if (p1) vmem(r1+#0) = v3.new }",
            ),
        ],
        proof: |it| it.idle_write(),
    },
];

/// A packet's text, and the bytes or the refusal that each tool gives for it.
#[derive(Clone, Copy)]
pub struct Text<'a, 't> {
    pub tools: Tools<'a, 't>,
    pub text: &'a str,
    pub ours: &'a Answer<Vec<u8>>,
    pub theirs: &'a Answer<Vec<u8>>,
}

impl Text<'_, '_> {
    pub fn verdict(self) -> Verdict {
        if self.ours.as_ref().ok() == self.theirs.as_ref().ok() && !is_crash(self.theirs) {
            return Verdict::Same;
        }
        let fault = FAULTS.iter().find(|it| (it.proof)(self) == Some(true));
        fault.map_or(Verdict::Different, |it| Verdict::Listed(it.name))
    }

    /// Asks both tools about `text`.
    pub(super) fn judge(tools: Tools<'_, '_>, text: &str) -> Option<Verdict> {
        let case = Text {
            tools,
            text,
            ours: &assemble(tools.packer, text),
            theirs: &tools.llvm_bytes(text)?,
        };
        Some(case.verdict())
    }

    /// Whether both tools give `twin` one answer, or differ only by another fault.
    fn agree_on(self, twin: &str) -> Option<bool> {
        Some(twin != self.text && Self::judge(self.tools, twin)? != Verdict::Different)
    }

    /// Whether `twin` leaves our answer as it is, and LLVM then agrees with that answer.
    fn is_borne_out_by(self, twin: &str) -> Option<bool> {
        let unchanged = assemble(self.tools.packer, twin).ok() == self.ours.clone().ok();
        Some(unchanged && self.agree_on(twin)?)
    }

    /// Whether both take `bytes` for a legal packet and print it alike, but for a listed fault of
    /// LLVM's disassembler.
    fn decode_alike(self, bytes: &[u8]) -> Option<bool> {
        let is_legal = disassemble(self.tools.packer, bytes).is_ok();
        Some(is_legal && Words::agree_on(self.tools, bytes)?)
    }

    /// Whether LLVM finds what was written in our bytes, or like us has none without a duplex.
    fn ours_is_sound(self) -> Option<bool> {
        let tools = self.tools;
        let Ok(bytes) = self.ours else {
            return llvm::needs_duplex(tools.machine, self.text).ok();
        };
        Some(
            tools.encoded(bytes)?.all == tools.written(self.text)?.all
                && self.decode_alike(bytes)?,
        )
    }

    fn insts(self) -> Option<Vec<Inst>> {
        Some(self.tools.parse(self.text)?.insts().to_vec())
    }

    /// The packet's text with `insts` in place of the instructions that were written.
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

    /// LLVM crashes where we refuse. Both give one answer once a plain copy produces the new value.
    fn quad(self) -> Option<bool> {
        (is_crash(self.theirs) && self.ours.is_err()).then_some(())?;
        let (isa, mut insts) = (self.tools.packer.isa(), self.insts()?);
        let (at, name) = insts.iter().enumerate().find_map(|(at, inst)| {
            writes_quad(self.tools, inst).then_some(())?;
            let parts = isa.writes(inst).flat_map(|it| isa.info().units(it));
            let mut names = parts.map(|it| isa.info().register_name(it));
            Some((
                at,
                names.find(|it| self.text.contains(&format!("{it}.new")))?,
            ))
        })?;
        insts[at] = *self
            .tools
            .parse(&format!("{name} = {name}"))?
            .insts()
            .first()?;
        self.agree_on(&self.with(&insts)?)
    }

    /// LLVM refuses the packet on v60, and gives our bytes on v62.
    fn physical_load(self) -> Option<bool> {
        (self.tools.machine.0 == "hexagonv60" && self.text.contains("memw_phys")).then_some(())?;
        Some(self.theirs.is_err() && on(self.tools, V62).llvm_bytes(self.text)? == *self.ours)
    }

    /// LLVM refuses the packet on this CPU, and gives our bytes on v65.
    fn early_system(self) -> Option<bool> {
        (has_early_system(self.tools, self.text) && self.theirs.is_err()).then_some(())?;
        Some(on(self.tools, V65).llvm_bytes(self.text)? == *self.ours)
    }

    /// LLVM gives our answer once a blank stands before `.hf:rnd`.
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

    /// LLVM gives our answer once `##` stands before the far targets that it put in compounds.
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
        let twin = self.with(&insts)?;
        // Printing alone can change the spelling, which is not the trigger.
        Some(twin != self.with(&self.insts()?)? && self.is_borne_out_by(&twin)?)
    }

    /// The first of two ordered accesses takes slot 1. If it cannot, LLVM swaps them where we
    /// refuse; if only the second is confined, LLVM refuses or swaps where we keep the order.
    fn ordered_accesses(self) -> Option<bool> {
        let plain = self.text.strip_suffix(":mem_noshuf")?;
        let (tools, isa, insts) = (self.tools, self.tools.packer.isa(), self.insts()?);
        let accesses = insts.iter().filter(|inst| tools.is_access(inst));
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
                self.is_borne_out_by(plain)
            }
            ([true, _], Err(_), Ok(theirs)) => Some(is_swapped(theirs)? && self.agree_on(plain)?),
            ([false, true], Ok(ours), theirs) => {
                let is_wrong = theirs.as_ref().map_or(Some(true), |it| is_swapped(it))?;
                Some(is_wrong && tools.encoded(ours)? == written && self.decode_alike(ours)?)
            }
            _ => None,
        }
    }

    /// One instruction writes the vector of a `.new` and another makes it `.tmp`. LLVM's check
    /// looks at the last of them alone, and its encoder may then take the one that cannot feed the
    /// store. Once that one writes elsewhere, LLVM gives our bytes but for that register.
    fn idle_write(self) -> Option<bool> {
        let (ours, is_wrong) = match (self.ours.as_ref().ok()?, self.theirs) {
            (ours, Err(refusal)) => (ours, refusal.contains("producer")),
            (ours, Ok(bytes)) => (
                ours,
                disassemble(self.tools.packer, bytes)
                    .err()?
                    .contains(BAD_PRODUCER),
            ),
        };
        (is_wrong && self.text.contains(".tmp =")).then_some(())?;
        let tools = self.tools;
        // The store's word holds its distance from the producer, so that has to stay.
        let changes_one_word = |twin: &String| {
            assemble(tools.packer, twin).is_ok_and(|bytes| {
                let changed = bytes.chunks(4).zip(ours.chunks(4)).filter(|(a, b)| a != b);
                bytes.len() == ours.len() && changed.count() == 1
            })
        };
        let twins = with_one_write_moved(self.text)?;
        let mut twins = twins.into_iter().filter(changes_one_word);
        Some(
            tools.encoded(ours)?.all == tools.written(self.text)?.all
                && twins.any(|twin| self.agree_on(&twin) == Some(true)),
        )
    }
}

impl<'a> Text<'a, '_> {
    fn only_ours_refuses(self) -> Option<&'a str> {
        (self.ours.is_err() && self.theirs.is_ok()).then_some(self.text)
    }
}

/// For each instruction that writes the vector which `text` stores as `.new`, the text in which
/// that instruction writes a vector or a pair that nothing else names.
fn with_one_write_moved(text: &str) -> Option<Vec<String>> {
    let stored = text.split("= v").find_map(|rest| {
        let (number, _) = rest.split_once(".new")?;
        number.parse::<u8>().is_ok().then_some(number)
    })?;
    let is_free = |n: &u32| (n & !3..=n | 3).all(|it| !text.contains(&format!("v{it}")));
    let free = (4..32).step_by(2).find(is_free)?;
    let moved = |(equals, _): (usize, &str)| {
        let (before, result) = text[..equals].rsplit_once(" v")?;
        let numbers = result.split('.').next()?;
        numbers.split(':').any(|it| it == stored).then_some(())?;
        let renamed = match numbers.contains(':') {
            true => format!("v{}:{free}", free + 1),
            false => format!("v{free}"),
        };
        let after = &text[before.len() + " v".len() + numbers.len()..];
        Some(format!("{before} {renamed}{after}"))
    };
    Some(text.match_indices(" = ").filter_map(moved).collect())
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
