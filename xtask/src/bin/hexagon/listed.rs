//! The faults of LLVM that docs/hexagon.md lists, recognised by what sets each one off.

use isagen_runtime::form::ClassKind;
use isagen_runtime::packet::{Packer, Packet};
use isagen_runtime::{AttributeId, Inst, Memory, Style};

use crate::llvm::{Answer, CRASH};
use crate::{Machine, disassemble};

/// The reach of a compound's target, in bytes.
const COMPOUND_REACH: i64 = 1024;

/// The fault that explains why the packet `text` gave two different answers.
pub fn in_text(
    packer: &Packer<'_>,
    text: &str,
    ours: &Answer<Vec<u8>>,
    theirs: &Answer<Vec<u8>>,
) -> Option<&'static str> {
    let (isa, mut packet) = (packer.isa(), Packet::default());
    packer.parse(text, &mut packet).ok()?;
    let any = |test: &dyn Fn(&Inst) -> bool| packet.insts().iter().any(test);
    let refused = |why| ours.as_ref().is_err_and(|it| it.contains(why)) && theirs.is_ok();
    let odd_frame = |inst: &Inst| {
        let mut listed = Vec::new();
        isa.print(inst, 0, Style::Listing, &mut listed);
        let listed = String::from_utf8_lossy(&listed);
        listed.contains("alloc") && listed.ends_with(":raw")
    };
    let far = |inst: &Inst| {
        let mut operands = isa.forms().fields(inst.form).zip(inst.values);
        let near = -COMPOUND_REACH..COMPOUND_REACH;
        inst.marked == 0
            && operands.any(|(field, to)| field.kind == ClassKind::Relative && !near.contains(&to))
    };
    let only_slot_0 = |inst: &Inst| {
        isa.memory(inst) != Memory::None && isa.attribute(inst, AttributeId::SLOTS) == 1
    };
    let garbled = theirs
        .as_ref()
        .is_ok_and(|bytes| disassemble(packer, bytes).is_err());
    let post_increment = text
        .split(';')
        .any(|it| it.contains(".tmp = vmem(") && it.contains("++"));
    let kinds = [
        ("it crashes", theirs.as_ref().is_err_and(|it| it == CRASH)),
        (
            "a frame with other registers is paired as the usual one",
            any(&odd_frame),
        ),
        ("a far number is cut to fit a compound", any(&far)),
        (
            "an extended half loses its constant",
            garbled && text.contains("##"),
        ),
        (
            "`:mem_noshuf` beside an access that has only slot 0",
            text.ends_with(":mem_noshuf") && any(&only_slot_0),
        ),
        (
            "a `.tmp` load's address update is overlooked",
            post_increment && refused("more than once"),
        ),
        (
            "`c5:4` is not seen to write the predicates",
            text.contains("c5:4 =") && refused("`p"),
        ),
        (
            "`.new` is refused beside a `.tmp` result that does not feed it",
            text.contains(".tmp =") && theirs.as_ref().is_err_and(|it| it.contains("producer")),
        ),
        (
            "`.hf:rnd` does not parse",
            text.contains(".hf:rnd") && theirs.is_err(),
        ),
        (
            "`memw_phys` has no slot on v60",
            text.contains("memw_phys") && theirs.is_err(),
        ),
    ];
    kinds
        .into_iter()
        .find(|&(_, applies)| applies)
        .map(|(kind, _)| kind)
}

/// The fault that explains why some words gave two different answers.
pub fn in_words(
    Machine(cpu, _): Machine<'_>,
    ours: &Answer<String>,
    theirs: &Answer<String>,
) -> Option<&'static str> {
    let only_we = |text| theirs.is_err() && ours.as_ref().is_ok_and(|it| it.contains(text));
    let refused = |why| ours.as_ref().is_err_and(|it| it.contains(why));
    let they = |text| theirs.as_ref().is_ok_and(|it| it.contains(text));
    let early = ["hexagonv60", "hexagonv62"].contains(&cpu);
    let kinds = [
        ("it crashes", theirs.as_ref().is_err_and(|it| it == CRASH)),
        (
            "a `.tmp` load's address update is overlooked",
            refused("more than once") && they(".tmp = vmem(") && they("++"),
        ),
        (
            "`c5:4` is not seen to write the predicates",
            refused("`p") && they("c5:4 ="),
        ),
        (
            "`vrmpy` by a pair is assembled, but not decoded, before v65",
            early && only_we("vrmpy(") && only_we(".ub)"),
        ),
        (
            "`memw_phys` has no slot on v60",
            cpu == "hexagonv60" && only_we("memw_phys"),
        ),
    ];
    kinds
        .into_iter()
        .find(|&(_, applies)| applies)
        .map(|(kind, _)| kind)
}

/// A packet that llvm-mc printed, on one line. Branch targets, which it does not read as it prints
/// them, become zero.
pub fn as_source(printed: &str) -> String {
    let mut pieces = printed.trim().split("0x");
    let start = pieces.next().unwrap_or("").to_owned();
    let rest = pieces.map(|piece| piece.trim_start_matches(|it: char| it.is_ascii_hexdigit()));
    rest.fold(start, |text, piece| text + "0" + piece)
        .replace('\n', ";")
        .replace('\t', " ")
}
