//! Decodes a packet, and finds the behaviour of each of its instructions.

use isagen_runtime::packet::DecodedPacket;
use isagen_runtime::tables::behaviour::Phase;
use isagen_runtime::tables::form::{ClassKind, Role};
use isagen_runtime::tables::rewrite::MAX_DEPTH;
use isagen_runtime::{Context, Decoded, Flow, Inst, Isa, NoSymbols};
use smallvec::SmallVec;

use crate::stop::Stop;

/// The most bytes in a packet.
pub const MAX_PACKET: u64 = 64;

/// One behaviour to work out, with the values of its operands.
pub struct Member {
    /// The position among the packet's instructions of the one that it belongs to; `None` for a suffix.
    pub instruction: Option<usize>,
    pub root: u32,
    pub phase: Phase,
    pub operands: SmallVec<[i64; 6]>,
    /// Whether it is in the delay slot of the instruction before.
    pub is_in_slot: bool,
}

#[derive(Default)]
pub struct Packet {
    pub members: SmallVec<[Member; 4]>,
    /// Whether each member sees the writes of those before it, as in what a lone instruction `means`.
    pub in_sequence: bool,
    pub address: u64,
    /// The bytes of the packet, with those of any delay slot.
    pub size: usize,
    pub count: u16,
    /// The delay slot that the lone instruction has, if it is a jump on a machine with those.
    pub slot: Option<Slot>,
}

#[derive(Clone, Copy)]
pub struct Slot {
    /// The bytes of the jump, after which the slot starts.
    pub offset: usize,
    /// Whether the slot runs only if the jump is taken.
    pub is_annulled: bool,
}

/// The packet that `bytes` start with, and after a jump the instruction in its delay slot too.
pub fn with_delay_slot(isa: &Isa<'_>, bytes: &[u8], address: u64) -> Result<Packet, Stop> {
    let mut jump = packet(isa, bytes, address)?;
    if let Some(Slot { offset, .. }) = jump.slot {
        let slot = packet(isa, &bytes[offset..], address.wrapping_add(offset as u64))?;
        if slot.slot.is_some() {
            return Err(Stop::Fault("a jump in a delay slot".to_owned()));
        }
        (jump.size, jump.count) = (offset + slot.size, 2);
        jump.members
            .extend(slot.members.into_iter().map(|member| Member {
                is_in_slot: true,
                ..member
            }));
    }
    Ok(jump)
}

/// The lone instruction that `bytes` start with, which lie at the offset `address` in memory.
fn word(isa: &Isa<'_>, bytes: &[u8], address: u64) -> Option<Decoded> {
    isa.decode_word(bytes, &Context::at(isa.forms().cell.count(address)))
}

/// The delay slot of `inst`, which has `offset` bytes.
fn slot(isa: &Isa<'_>, inst: &Inst, offset: usize) -> Option<Slot> {
    let tables = isa.target().behaviour_tables();
    let has_slot = tables.delay_slot && !matches!(isa.flow(inst), Flow::Next | Flow::Stop);
    has_slot.then(|| Slot {
        offset,
        is_annulled: (tables.annulling).is_some_and(|it| isa.attribute(inst, it) != 0),
    })
}

pub fn packet(isa: &Isa<'_>, bytes: &[u8], address: u64) -> Result<Packet, Stop> {
    let mut packet = Packet {
        in_sequence: !isa.target().packet_tables().exist(),
        address,
        ..Packet::default()
    };
    if bytes.is_empty() {
        return Err(Stop::NotExecutable);
    } else if packet.in_sequence {
        let decoded = word(isa, bytes, address).ok_or(Stop::Unknown)?;
        let inst = isa.bind(decoded).to_inst();
        (packet.size, packet.count) = (decoded.len.into(), 1);
        packet.slot = slot(isa, &inst, packet.size);
        packet.add(isa, &inst, 0)?;
        return Ok(packet);
    }
    let mut decoded = DecodedPacket::default();
    if !isa.decode_packet(bytes, address, &mut decoded) {
        return Err(Stop::Unknown);
    }
    packet.size = decoded.size();
    for inst in decoded
        .insts()
        .iter()
        .filter(|it| isa.forms().form(it.form).role != Role::Prefix)
    {
        packet.count += 1;
        packet.add(isa, &isa.bind(*inst).to_inst(), 0)?;
    }
    let mut suffixes = decoded.suffixes();
    for &(set, root) in isa.target().behaviour_tables().suffixes {
        if set != 0 && suffixes & set == set {
            suffixes &= !set;
            packet.members.push(Member {
                instruction: None,
                root,
                phase: Phase::Late,
                operands: SmallVec::new(),
                is_in_slot: false,
            });
        }
    }
    Ok(packet)
}

impl Packet {
    /// Adds the behaviour of `inst`, or else those of what it means.
    fn add(&mut self, isa: &Isa<'_>, inst: &Inst, depth: u32) -> Result<(), Stop> {
        if let Some((root, phase)) = isa.target().behaviour_tables().of(inst.form) {
            self.members.push(Member {
                instruction: Some(usize::from(self.count) - 1),
                root,
                phase,
                operands: inst.values().into(),
                is_in_slot: false,
            });
            return Ok(());
        }
        let mut meant = SmallVec::<[Inst; 2]>::new();
        let expands = isa
            .meaning(inst, &mut NoSymbols, &mut |it| meant.push(*it))
            .is_ok();
        // What a branch means when it is out of range counts its targets from other addresses.
        let is_relative = |inst: &Inst| {
            isa.forms()
                .fields(inst.form)
                .any(|it| it.kind == ClassKind::Relative)
        };
        let is_far_branch = self.in_sequence && meant.len() > 1 && meant.iter().any(is_relative);
        if !expands || is_far_branch || depth == MAX_DEPTH {
            return Err(Stop::NoBehaviour(
                isa.info().form_name(inst.form).to_owned(),
            ));
        }
        meant.iter().try_for_each(|it| self.add(isa, it, depth + 1))
    }
}

/// The text of the packet that `bytes`, which lie at `address`, start with.
pub fn print(isa: &Isa<'_>, bytes: &[u8], address: u64) -> Option<String> {
    if !isa.target().packet_tables().exist() {
        let own = isa.bind(word(isa, bytes, address)?);
        let slot = slot(isa, &own.to_inst(), own.len.into()).and_then(|Slot { offset, .. }| {
            word(isa, &bytes[offset..], address.wrapping_add(offset as u64))
        });
        return Some(match slot {
            Some(slot) => format!("{own}; {}", isa.bind(slot)),
            None => own.to_string(),
        });
    }
    let (mut decoded, mut text) = (DecodedPacket::default(), Vec::new());
    isa.decode_packet(bytes, address, &mut decoded).then(|| {
        isa.print_packet(&decoded, &mut text);
        String::from_utf8_lossy(&text).into_owned()
    })
}
