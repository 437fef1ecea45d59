//! Runs instructions for a group of threads, one thread after another, on one emulator.
//!
//! The emulator's memory holds only the code, so every load and store comes to the host. Before a
//! thread's turn, the emulator gets the registers that the description says the instructions use.

use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context as _, Result, anyhow, ensure};
use isagen_run::{Emulator, Rights, Stop};
use isagen_runtime::{AttributeId, Context, Flow, Inst, Isa, Memory, Register};
use isagen_sass::Sass;

use crate::host::{Poll, Request, ThreadHost, World};
use crate::memory::{Space, Stack};
use crate::warp::lanes;
use crate::{Approximations, JUNK, Kernel, Launch};

/// The bytes in an instruction.
const WORD: usize = 16;
/// A launch that issues more is taken never to end.
const MOST_ISSUED: u64 = 200_000_000;

/// The contents of registers, by their numbers in the description.
type File = Box<[u32]>;

struct Thread {
    /// The thread's index in its block.
    id: u32,
    file: File,
    stack: Stack,
}

/// The threads of a warp, and the uniform registers that they share.
pub struct Threads {
    each: Vec<Thread>,
    uniform: File,
}

/// The registers of one file that some instructions use.
#[derive(Default)]
struct Uses {
    /// Those that are read or written. A guard that fails leaves a result as it was.
    all: Vec<Register>,
    written: Vec<Register>,
}

/// Instructions that each thread can run in one turn: several that no other thread can observe, or
/// else a single one.
#[derive(Default)]
struct Stretch {
    length: usize,
    own: Uses,
    uniform: Uses,
    /// Whether it runs once for all the threads.
    runs_once: bool,
    /// The memories that it may reach.
    spaces: &'static [Space],
    /// The number of the convergence barrier that it writes.
    barrier: Option<u64>,
}

/// What a group of threads has done in one turn.
pub struct Issued {
    /// The address after the instructions that ran.
    pub next: u64,
    /// Each other address that threads go on at, with their lanes.
    pub jumps: Vec<(u64, u32)>,
    /// What the warp is asked to do, and the lanes that ask.
    pub request: Option<(Request, u32)>,
}

pub struct Processor {
    emulator: Emulator<'static>,
    code: Vec<u8>,
    /// For each instruction, the stretch that starts there, once a thread has come to it.
    stretches: Vec<Option<Rc<Stretch>>>,
    /// What registers hold at the start.
    fresh: File,
    stack_pointer: Register,
    pub world: World,
    /// How many instructions the warps have issued.
    pub issued: u64,
}

impl Processor {
    pub fn new(kernel: &Kernel, launch: &Launch, approximations: Approximations) -> Result<Self> {
        let cpu = format!("sm_{}", kernel.architecture);
        let isa = Sass::cpu(&cpu).map_err(|it| anyhow!("{it}"))?.erased();
        let size = kernel.code.len() as u64;
        let mut memory = isagen_run::Memory::new(0, size)?;
        memory.map(0, size, Rights::EXECUTE)?;
        let code = memory.bytes_mut(0, size, Rights::NONE)?;
        code.copy_from_slice(&kernel.code);

        let registers = isa.info().registers.iter().zip(0..);
        let fresh = registers.map(|(row, number)| match row.width {
            1 => number % 2,
            _ => u32::from_le_bytes([JUNK; 4]),
        });
        Ok(Self {
            emulator: Emulator::new(isa, memory)?,
            code: kernel.code.clone(),
            stretches: vec![None; kernel.code.len() / WORD],
            fresh: fresh.collect(),
            stack_pointer: isa.info().register("R1").context("there is no R1")?,
            world: World::new(&isa, kernel, launch, approximations),
            issued: 0,
        })
    }

    /// A warp of the threads with these indices in their block, as they start.
    pub fn threads(&self, ids: Range<u32>) -> Threads {
        let each = ids.map(|id| Thread {
            id,
            file: self.fresh.clone(),
            stack: Stack::default(),
        });
        Threads {
            each: each.collect(),
            uniform: self.fresh.clone(),
        }
    }

    /// The address and the text of an instruction, for a message.
    pub fn place(&self, address: u64) -> String {
        let text = self.emulator.text_at(address).unwrap_or_default();
        format!("at {address:#x}: {text}")
    }

    /// Runs one or more instructions from `address` in the lanes of `mask`.
    pub fn issue(&mut self, threads: &mut Threads, mask: u32, address: u64) -> Result<Issued> {
        let stretch = self.stretch(address).with_context(|| self.place(address))?;
        self.issued += stretch.length as u64;
        ensure!(self.issued < MOST_ISSUED, "it does not end");
        let mut issued = Issued {
            next: address + (WORD * stretch.length) as u64,
            jumps: Vec::new(),
            request: None,
        };
        self.enter(&threads.uniform, &stretch.uniform);
        let mut left = match stretch.runs_once {
            true => 1 << mask.trailing_zeros(),
            false => mask,
        };
        let mut poll = Poll::default();
        while left != 0 {
            for lane in lanes(left) {
                self.emulator.set_pc(address);
                let turn = self.turn(&mut threads.each[lane], &stretch, &mut poll, &mut issued);
                let is_done = turn.with_context(|| self.place(self.emulator.pc()))?;
                left &= !(u32::from(is_done) << lane);
            }
            poll.is_closed = true;
        }
        self.leave(&mut threads.uniform, &stretch.uniform);
        Ok(issued)
    }

    /// Runs `stretch` in one thread, and notes in `issued` where that goes and what it asks. Gives
    /// `false` if the thread has to run it again once `poll` is closed.
    fn turn(
        &mut self,
        thread: &mut Thread,
        stretch: &Stretch,
        poll: &mut Poll,
        issued: &mut Issued,
    ) -> Result<bool> {
        self.enter(&thread.file, &stretch.own);
        let mut host = ThreadHost {
            world: &mut self.world,
            id: thread.id,
            stack: &mut thread.stack,
            stack_pointer: thread.file[self.stack_pointer.index()],
            spaces: stretch.spaces,
            barrier: stretch.barrier,
            poll,
            request: None,
            refusal: None,
        };
        let stop = self.emulator.run(&mut host, stretch.length as u64);
        let request = host.request;
        match (stop, host.refusal) {
            (Stop::Limit, _) => self.leave(&mut thread.file, &stretch.own),
            (_, Some(refusal)) => return Err(refusal),
            (Stop::Outside(_), None) => return Ok(false),
            (stop, None) => return Err(stop.into()),
        }

        let (lane, target) = (1 << (thread.id % u32::BITS), self.emulator.pc());
        if let Some(request) = request {
            let (first, lanes) = issued.request.get_or_insert((request, 0));
            ensure!(*first == request, "the threads ask for different things");
            *lanes |= lane;
        }
        match issued.jumps.iter_mut().find(|it| it.0 == target) {
            Some((_, lanes)) => *lanes |= lane,
            None if target == issued.next => {}
            None => issued.jumps.push((target, lane)),
        }
        Ok(true)
    }

    /// Gives the emulator the registers of `file` that are used.
    fn enter(&mut self, file: &File, uses: &Uses) {
        for &register in &uses.all {
            let value = file[register.index()];
            self.emulator.set_register(register, value.into());
        }
    }

    /// Takes the results back from the emulator into `file`.
    fn leave(&self, file: &mut File, uses: &Uses) {
        for &register in &uses.written {
            file[register.index()] = self.emulator.register(register) as u32;
        }
    }

    /// The stretch that starts at `address`.
    fn stretch(&mut self, address: u64) -> Result<Rc<Stretch>> {
        ensure!(
            address.is_multiple_of(WORD as u64),
            "no instruction starts here"
        );
        let index = address as usize / WORD;
        let known = self.stretches.get_mut(index);
        let known = known.context("it runs past the end")?;
        if let Some(stretch) = known {
            return Ok(Rc::clone(stretch));
        }
        let (isa, mut stretch) = (self.emulator.isa(), Stretch::default());
        let mut insts = (index..self.code.len() / WORD).map(|it| decode(isa, &self.code, it));
        let first = insts.next().context("it runs past the end")??;
        stretch.add(isa, &first);
        stretch.runs_once = has_uniform_guard(isa, &first);
        stretch.spaces = spaces(isa, &first);
        let mut written = isa.writes(&first).map(|it| isa.info().register_name(it));
        stretch.barrier = written.find_map(|it| it.strip_prefix('B')?.parse().ok());
        if is_private(isa, &first) {
            let others = insts.map_while(|it| it.ok().filter(|it| is_private(isa, it)));
            others.for_each(|it| stretch.add(isa, &it));
        }
        Ok(Rc::clone(known.insert(Rc::new(stretch))))
    }
}

impl Stretch {
    fn add(&mut self, isa: &Isa, inst: &Inst) {
        self.length += 1;
        let reads = isa.reads(inst).map(|it| (it, false));
        for (register, is_written) in reads.chain(isa.writes(inst).map(|it| (it, true))) {
            let uses = match is_uniform(isa, register) {
                true => &mut self.uniform,
                false => &mut self.own,
            };
            if !uses.all.contains(&register) {
                uses.all.push(register);
            }
            if is_written && !uses.written.contains(&register) {
                uses.written.push(register);
            }
        }
    }
}

/// The instruction with this index in `code`. The decoder takes a span of registers that is not
/// aligned, and the hardware does not.
fn decode(isa: &Isa, code: &[u8], index: usize) -> Result<Inst> {
    let address = (index * WORD) as u64;
    let decoded = isa.decode_word(&code[index * WORD..], &Context::at(address));
    let inst = isa.bind(decoded.ok_or(Stop::Unknown)?).to_inst();
    let encoded = isa.encode_alone(&inst, address);
    encoded.map(|_| inst).map_err(|it| anyhow!("{it}"))
}

/// Whether the threads of a warp share `register`.
fn is_uniform(isa: &Isa, register: Register) -> bool {
    isa.info().register_name(register).starts_with('U')
}

fn has_uniform_guard(isa: &Isa, inst: &Inst) -> bool {
    let guard = isa.operand_names(inst.form).position(|it| it == "guard");
    guard.is_some_and(|it| is_uniform(isa, Register(inst.values()[it] as u16)))
}

/// Whether `inst` changes only its own thread's registers, and sees no other thread's work.
fn is_private(isa: &Isa, inst: &Inst) -> bool {
    isa.flow(inst) == Flow::Next
        && isa.memory(inst) == Memory::None
        && isa.attribute(inst, AttributeId::EFFECTS) == 0
        && !has_uniform_guard(isa, inst)
        && !isa.writes(inst).any(|it| is_uniform(isa, it))
}

/// The memories that `inst` may reach. No atomic works on local memory.
fn spaces(isa: &Isa, inst: &Inst) -> &'static [Space] {
    let attribute = isa.info().attribute("address_space");
    let is = |name| {
        attribute
            .is_some_and(|it| isa.info().attribute_value(it, name) == Some(isa.attribute(inst, it)))
    };
    match isa.memory(inst) {
        _ if is("global") => &[Space::Global],
        _ if is("shared") => &[Space::Shared],
        _ if is("local") => &[Space::Local],
        Memory::Both => &[Space::Global, Space::Shared],
        _ => &[Space::Global, Space::Shared, Space::Local],
    }
}
