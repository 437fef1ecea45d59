//! The faults of LLVM's disassembler.

use super::{BAD_PRODUCER, C5_4, Fault, PHYS, SYSTEM, UPDATE, V60, V62, V65, Verdict};
use super::{has_early_system, on, overlooked_predicates, overlooked_update};
use crate::hexagon::llvm::{Answer, is_crash};
use crate::hexagon::tools::Tools;
use crate::hexagon::{Machine, bare, disassemble};

type Proof = fn(Words<'_, '_>) -> Option<bool>;

pub(super) const FAULTS: [Fault<Proof, &[u32]>; 8] = [
    Fault {
        name: "a second write, which does not feed a `.new`, makes it pass",
        // v17 = zextract(r2); if (!p3) v17.tmp = vmem(r16+#0); vmem(r11++m1):nt = v17.new
        examples: &[(Machine::FULL, &[0x19a2_4131, 0x2890_58f1, 0x2b6b_e022])],
        proof: |it| it.idle_write(),
    },
    Fault {
        name: "it prints a new value of the wrong kind",
        // v7.w += vmpyi(v3.w,r24.h); if (cmp.gt(v7.new,r0)) jump:t
        examples: &[(Machine::FULL, &[0x1958_6367, 0x20a2_e0aa])],
        proof: |it| it.wrong_new_value(),
    },
    Fault {
        name: "it prints v62's control registers on an older CPU",
        // r0 = framekey
        examples: &[(V60, &[0x6a11_c000])],
        proof: |it| it.later_register(),
    },
    Fault {
        name: UPDATE,
        // r0 = #1; v0.tmp = vmem(r0++#1)
        examples: &[(Machine::FULL, &[0x7800_4020, 0x2900_c140])],
        proof: |it| overlooked_update(it.tools, &it.only_ours_refuses()?),
    },
    Fault {
        name: C5_4,
        // c5:4 = r1:0; p0 = cmp.eq(r2,r3)
        examples: &[(Machine::FULL, &[0x6320_4004, 0xf202_c300])],
        proof: |it| overlooked_predicates(it.tools, &it.only_ours_refuses()?),
    },
    Fault {
        name: PHYS,
        // r0 = memw_phys(r1,r2)
        examples: &[(V60, &[0x9201_e200])],
        proof: |it| it.physical_load(),
    },
    Fault {
        name: SYSTEM,
        // tlbw(r1:0,r2)
        examples: &[(V60, &[0x6c00_c200])],
        proof: |it| it.early_system(),
    },
    Fault {
        name: "`vrmpy` by a pair is assembled, but not decoded, before v65",
        // v31:30.uw = vrmpy(v7.ub,r1:0.ub)
        examples: &[(V62, &[0x19c0_c79e])],
        proof: |it| it.early_vrmpy(),
    },
];

/// A packet's bytes, and the text or the refusal that each tool gives for them.
#[derive(Clone, Copy)]
pub struct Words<'a, 't> {
    pub tools: Tools<'a, 't>,
    pub bytes: &'a [u8],
    pub ours: &'a Answer<String>,
    pub theirs: &'a Answer<String>,
}

impl Words<'_, '_> {
    pub fn verdict(self) -> Verdict {
        let text = |answer: &Answer<String>| answer.as_deref().ok().map(bare);
        if text(self.ours) == text(self.theirs) && !is_crash(self.theirs) {
            return Verdict::Same;
        }
        let fault = FAULTS.iter().find(|it| (it.proof)(self) == Some(true));
        fault.map_or(Verdict::Different, |it| Verdict::Listed(it.name))
    }

    /// Asks both tools about `bytes`.
    pub(super) fn judge(tools: Tools<'_, '_>, bytes: &[u8]) -> Option<Verdict> {
        let case = Words {
            tools,
            bytes,
            ours: &disassemble(tools.packer, bytes),
            theirs: &tools.llvm_text(bytes)?,
        };
        Some(case.verdict())
    }

    /// Whether both tools give `bytes` one answer, or differ only by a listed fault.
    pub(super) fn agree_on(tools: Tools<'_, '_>, bytes: &[u8]) -> Option<bool> {
        Some(Self::judge(tools, bytes)? != Verdict::Different)
    }

    /// LLVM's text, if we refuse that text with the message that we give for the words.
    fn only_ours_refuses(self) -> Option<String> {
        let text = as_source(self.theirs.as_ref().ok()?);
        (self.tools.culprits(&text)?.1 == *self.ours.as_ref().err()?).then_some(text)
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
        let mut twins = self.with_each_nop();
        let twin = twins.rfind(|twin| {
            let text = self.tools.llvm_text(twin).and_then(Result::ok);
            text.is_some_and(|text| count(&text) < wrong)
        })?;
        Self::agree_on(self.tools, &twin)
    }

    /// We refuse the write that feeds a `.new`, and LLVM checks another write to that vector. With
    /// a `nop` in place of one instruction, we say what we did and LLVM refuses too.
    fn idle_write(self) -> Option<bool> {
        let refusal = self
            .ours
            .as_ref()
            .err()
            .filter(|it| it.contains(BAD_PRODUCER))?;
        self.theirs
            .as_ref()
            .ok()
            .filter(|it| it.contains(".tmp ="))?;
        let mut twins = self.with_each_nop();
        Some(twins.any(|twin| {
            disassemble(self.tools.packer, &twin).as_ref() == Err(refusal)
                && self
                    .tools
                    .llvm_text(&twin)
                    .is_some_and(|it| it.is_err() && !is_crash(&it))
        }))
    }

    /// The packet with a `nop` in place of each of its instructions in turn.
    fn with_each_nop(self) -> impl DoubleEndedIterator<Item = Vec<u8>> {
        let words = self.bytes.as_chunks::<4>().0.iter();
        let words: Vec<u32> = words.map(|&it| u32::from_le_bytes(it)).collect();
        (0..words.len()).filter_map(move |at| with_nop(&words, at))
    }

    /// LLVM prints a transfer that its assembler refuses on this CPU, and takes on v62. On v62 both
    /// give the words one answer.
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

    /// LLVM does not decode the words on v60, and prints our text on v62.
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
    Some(bytes_of(&Vec::from_iter(twin)))
}

pub(super) fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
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
