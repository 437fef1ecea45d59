//! The faults of LLVM that docs/hexagon.md lists.
//!
//! That a packet could set a fault off is not enough, since a fault of ours could hide behind it.
//! So each kind has a proof: LLVM's answer shows just that fault, and LLVM bears our answer out on
//! a *twin*, the same packet with only the trigger changed, or by reading our bytes.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::{AttributeId, Inst, Memory, Style};

use super::llvm::{self, Answer, CRASH};
use super::tools::Tools;
use super::{Machine, assemble, bare, disassemble};

/// The reach of a compound's target, in bytes.
const COMPOUND_REACH: i64 = 1024;

/// A fault's name and its proof.
type Kind<Case> = (&'static str, fn(Case) -> Option<bool>);

fn first_proven<Case: Copy>(kinds: &[Kind<Case>], case: Case) -> Option<&'static str> {
    let found = kinds.iter().find(|(_, proof)| proof(case) == Some(true));
    found.map(|(kind, _)| *kind)
}

const UPDATE: &str = "a `.tmp` load's address update is overlooked";
const C5_4: &str = "`c5:4` is not seen to write the predicates";
const PHYS: &str = "`memw_phys` has no slot on v60";
const SYSTEM: &str = "system instructions of v55 and v60 are taken only from v65 on";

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

/// Words that gave two different answers.
#[derive(Clone, Copy)]
pub struct Words<'a, 't> {
    pub tools: Tools<'a, 't>,
    pub bytes: &'a [u8],
    pub ours: &'a Answer<String>,
    pub theirs: &'a Answer<String>,
}

impl Words<'_, '_> {
    /// The fault that explains the difference.
    pub fn fault(self) -> Option<&'static str> {
        let kinds: [Kind<Self>; 7] = [
            (
                "it prints a new value of the wrong kind",
                Self::wrong_new_value,
            ),
            (
                "it prints v62's control registers on an older CPU",
                Self::later_register,
            ),
            (UPDATE, |it| {
                overlooked_update(it.tools, &it.only_ours_refuses()?)
            }),
            (C5_4, |it| {
                overlooked_predicates(it.tools, &it.only_ours_refuses()?)
            }),
            (PHYS, Self::physical_load),
            (SYSTEM, Self::early_system),
            (
                "`vrmpy` by a pair is assembled, but not decoded, before v65",
                Self::early_vrmpy,
            ),
        ];
        first_proven(&kinds, self)
    }

    /// LLVM's text, if we refuse that just as we refuse the words.
    fn only_ours_refuses(self) -> Option<String> {
        let text = as_source(self.theirs.as_ref().ok()?);
        (self.tools.culprits(&text)?.1 == *self.ours.as_ref().err()?).then_some(text)
    }

    /// Whether both tools give the words of `twin` one answer, or differ only by another fault.
    fn agree_on(tools: Tools<'_, '_>, twin: &[u8]) -> Option<bool> {
        let (ours, theirs) = (&disassemble(tools.packer, twin), &tools.llvm_text(twin)?);
        let case = Words {
            tools,
            bytes: twin,
            ours,
            theirs,
        };
        let text = |answer: &Answer<String>| answer.as_deref().ok().map(bare);
        Some(text(ours) == text(theirs) || case.fault().is_some())
    }

    /// LLVM prints an instruction that does not exist. Both give one answer once a `nop` takes the
    /// place of that instruction.
    fn wrong_new_value(self) -> Option<bool> {
        let count = |text: &str| {
            let lines = text.split(['\n', ';']);
            lines
                .filter(|line| has_wrong_new_value(line) == Some(true))
                .count()
        };
        let wrong = count(self.theirs.as_ref().ok()?);
        (wrong > 0 && self.ours.is_err()).then_some(())?;
        let words = self.bytes.as_chunks::<4>().0.iter();
        let words: Vec<u32> = words.map(|&it| u32::from_le_bytes(it)).collect();
        let mut twins = (0..words.len()).filter_map(|at| with_nop(&words, at));
        let twin = twins.rfind(|twin| {
            let text = self.tools.llvm_text(twin).and_then(Result::ok);
            text.is_some_and(|text| count(&text) < wrong)
        })?;
        Self::agree_on(self.tools, &twin)
    }

    /// LLVM's text has a transfer that it refuses on this CPU, and takes on v62. There both give the
    /// words one answer.
    fn later_register(self) -> Option<bool> {
        const LATER: [&str; 6] = ["frame", "pktcount", "utimer", "c17:16", "c19:18", "c31:30"];
        let is_early = ["hexagonv5", "hexagonv55", "hexagonv60"].contains(&self.tools.machine.0);
        let mut lines = self.theirs.as_ref().ok().filter(|_| is_early)?.lines();
        let names = |side: &str| LATER.iter().any(|it| side.trim().starts_with(it));
        let line = lines.find(|line| line.split('=').any(names))?;
        let takes = |tools: Tools<'_, '_>| Some(tools.llvm_bytes(line)?.is_ok());
        (self.ours.is_err() && !takes(self.tools)? && takes(on(self.tools, V62))?).then_some(())?;
        V62.with_packer(|packer| {
            Ok(Self::agree_on(
                Tools {
                    machine: V62,
                    packer,
                },
                self.bytes,
            ))
        })
        .ok()?
    }

    fn physical_load(self) -> Option<bool> {
        let ours = self
            .ours
            .as_ref()
            .ok()
            .filter(|it| it.contains("memw_phys"))?;
        (self.tools.machine.0 == "hexagonv60" && self.theirs.is_err()).then_some(())?;
        Some(bare(&on(self.tools, V62).llvm_text(self.bytes)?.ok()?) == bare(ours))
    }

    /// LLVM does not decode the words on this CPU, and prints our text on v65.
    fn early_system(self) -> Option<bool> {
        let ours = self.ours.as_ref().ok()?;
        (has_early_system(self.tools, ours) && self.theirs.is_err()).then_some(())?;
        Some(bare(&on(self.tools, V65).llvm_text(self.bytes)?.ok()?) == bare(ours))
    }

    /// LLVM assembles our text on this CPU, and prints it for these words on v65.
    fn early_vrmpy(self) -> Option<bool> {
        let ours = self.ours.as_ref().ok().filter(|it| it.contains("vrmpy("))?;
        let is_early = ["hexagonv60", "hexagonv62"].contains(&self.tools.machine.0);
        (is_early && self.theirs.is_err()).then_some(())?;
        let later = on(self.tools, V65).llvm_text(self.bytes)?.ok()?;
        Some(bare(&later) == bare(ours) && self.tools.llvm_bytes(&as_source(ours))?.is_ok())
    }
}

/// Whether `line` takes a new value of a kind that it cannot: a vector store's is a vector, and any
/// other is a general register. `None` if it takes none.
fn has_wrong_new_value(line: &str) -> Option<bool> {
    let (before, _) = line.rsplit_once(".new")?;
    let is_guard = before.trim_start().starts_with("if (") && before.matches('(').count() == 1;
    let name = before
        .rsplit([' ', '(', ',', '!'])
        .next()
        .filter(|_| !is_guard)?;
    let number = name.strip_prefix(if line.contains("vmem(") { 'v' } else { 'r' });
    Some(!number.is_some_and(|it| it == "tmp" || it.parse::<u8>().is_ok()))
}

/// The bytes of `words` with a `nop` in place of the instruction at `at` and of its extender.
/// `None` if that word is an extender or a duplex.
fn with_nop(words: &[u32], at: usize) -> Option<Vec<u8>> {
    const PARSE_BITS: u32 = 0xc000;
    const NOP: u32 = 0x7f00_0000;
    let is_extender = |word: u32| word >> 28 == 0;
    (words[at] & PARSE_BITS != 0 && !is_extender(words[at])).then_some(())?;
    let twin = words.iter().enumerate().map(|(index, &word)| {
        match index == at || index + 1 == at && is_extender(word) {
            true => NOP | word & PARSE_BITS,
            false => word,
        }
    });
    Some(twin.flat_map(u32::to_le_bytes).collect())
}

/// Whether `text` has a system instruction that LLVM holds back from this CPU.
fn has_early_system(tools: Tools<'_, '_>, text: &str) -> bool {
    const NAMES: &str = "ciad cswi iassignw l2gclean l2gcleaninv l2gunlock l2kill nmi resume siad start stop swi \
         tlbw wait";
    let mut words = text.split(|it: char| !it.is_ascii_alphanumeric());
    ["hexagonv55", "hexagonv60", "hexagonv62"].contains(&tools.machine.0)
        && words.any(|word| NAMES.split(' ').any(|name| name == word))
}

/// `lines`, without the registers of a frame, which LLVM changes by a fault of its own.
fn frames_alike(lines: &[String]) -> Vec<&str> {
    let lines = lines.iter();
    lines
        .map(|it| if it.contains("alloc") { "frame" } else { it })
        .collect()
}

const V62: Machine<'_> = Machine("hexagonv62", "+hvxv62");
const V65: Machine<'_> = Machine("hexagonv65", "+hvxv65");

/// `tools` with LLVM on another machine.
fn on<'a, 't>(tools: Tools<'a, 't>, machine: Machine<'a>) -> Tools<'a, 't> {
    Tools { machine, ..tools }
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

/// LLVM refuses the instructions that we point at for the same register, once their load is plain.
fn overlooked_update(tools: Tools<'_, '_>, text: &str) -> Option<bool> {
    let (culprits, message) = tools.culprits(text)?;
    let register = message
        .strip_prefix('`')?
        .split_once("` is written more than once")?
        .0;
    let load = format!(".tmp = vmem({register}++");
    let plain = |line: &String| {
        let start = line
            .split_once(&load)
            .and_then(|(it, _)| Some((it.rfind('v')?, it.len())));
        let line = start.map_or(line.clone(), |(from, to)| {
            format!("{}v30{}", &line[..from], &line[to + 4..])
        });
        // Only a return under a new predicate has a hint.
        let line = line.replace(":nt:raw", ":raw").replace(":t:raw", ":raw");
        line.replace(".new", "")
    };
    culprits
        .iter()
        .any(|line| line.contains(&load))
        .then_some(())?;
    let twin: Vec<_> = culprits.iter().map(plain).collect();
    let refusal = tools
        .llvm_bytes(&format!("{{ {} }}", twin.join("; ")))?
        .err()?;
    Some(refusal.contains(&format!(
        "`{}' modified more than once",
        register.to_uppercase()
    )))
}

/// LLVM refuses the instructions that we point at for a predicate, once `c5:4` is `p3:0`.
fn overlooked_predicates(tools: Tools<'_, '_>, text: &str) -> Option<bool> {
    let (culprits, message) = tools.culprits(text)?;
    let is_transfer = |line: &String| line.starts_with("c5:4 =");
    (message.starts_with("`p") && culprits.iter().any(is_transfer)).then_some(())?;
    let twin = |line: &String| match is_transfer(line) {
        true => "p3:0 = r0".to_owned(),
        false => line.clone(),
    };
    let twin: Vec<_> = culprits.iter().map(twin).collect();
    Some(
        tools
            .llvm_bytes(&format!("{{ {} }}", twin.join("; ")))?
            .err()?
            .contains("`P"),
    )
}

/// A printed packet on one line. Branch targets, which llvm-mc does not read as it prints them,
/// become zero.
fn as_source(printed: &str) -> String {
    let mut pieces = printed.trim().split("0x");
    let start = pieces.next().unwrap_or("").to_owned();
    let rest = pieces.map(|piece| piece.trim_start_matches(|it: char| it.is_ascii_hexdigit()));
    rest.fold(start, |text, piece| text + "0" + piece)
        .replace('\n', ";")
        .replace('\t', " ")
}
