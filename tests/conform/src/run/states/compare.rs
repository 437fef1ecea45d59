//! Runs the cases of a form, or random packets, on both sides, and judges the outcomes.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result};
use fastrand::Rng;
use isagen_run::Stop;
use isagen_runtime::packet::Mode;
use isagen_runtime::{ClassKind, Flow, FormId, Inst, Register, SpaceId};

use super::code::{Code, Instances};
use super::explain;
use super::listed::Entry;
use super::machine::Machine;
use super::ours::{Case, Ours, Unfit};
use super::qemu::Qemu;
use super::state::Outcome;
use super::values::Values;
use crate::hexagon::generate::Generator;

/// How many times the cases of a form may take qemu down before the rest are left out.
const MOST_CRASHES: usize = 3;

/// What came of some cases.
#[derive(Default)]
pub struct Score {
    pub agree: usize,
    /// The cases that differ only as listed faults say.
    pub excused: usize,
    pub differ: usize,
    /// The first few that differ.
    pub shown: Vec<String>,
    /// The cases that were drawn and could not be run, and why the last could not.
    pub unfit: usize,
    pub why_unfit: Option<Unfit>,
    crashes: usize,
    /// How many of the packets have vector instructions, a duplex and so on.
    pub traits: BTreeMap<&'static str, usize>,
}

impl Score {
    pub fn compared(&self) -> usize {
        self.agree + self.excused + self.differ
    }

    /// A line of counts, with how many packets have each trait.
    pub fn summary_of_packets(&self) -> String {
        let Self {
            agree,
            excused,
            unfit,
            ..
        } = self;
        let traits = self
            .traits
            .iter()
            .map(|(name, count)| format!("{count} {name}"));
        format!(
            "{agree} packets agree and {excused} differ as listed ({}); {unfit} more could not be run",
            Vec::from_iter(traits).join(", ")
        )
    }

    /// Whether the cases could not be run because an instruction has no behaviour.
    pub fn lacks_behaviour(&self) -> bool {
        matches!(self.why_unfit, Some(Unfit::Stop(Stop::NoBehaviour(_))))
    }
}

/// Both sides of one machine.
pub struct Comparison<'m> {
    pub machine: &'m Machine<'m>,
    pub listed: &'m [Entry],
    pub ours: Ours<'m>,
    pub qemu: Qemu<'m>,
    pub seed: u64,
    /// How many of the cases that differ a score shows.
    pub most_shown: usize,
    /// Whether they are shown with whole vectors.
    pub shows_whole: bool,
}

impl<'m> Comparison<'m> {
    pub fn new(machine: &'m Machine<'m>, listed: &'m [Entry]) -> Result<Self> {
        Ok(Self {
            machine,
            listed,
            ours: Ours::new(machine)?,
            qemu: Qemu::new(machine)?,
            seed: 0,
            most_shown: 1,
            shows_whole: false,
        })
    }

    /// The entry that says why qemu cannot check `form`.
    pub fn unchecked(&self, form: FormId) -> Option<&'m Entry> {
        let name = self.machine.isa.info().form_name(form);
        self.listed.iter().find(|it| !it.is_fault && it.names(name))
    }

    fn values(&self, seed: u64) -> Values<'m> {
        Values {
            machine: self.machine,
            random: Rng::with_seed(seed),
        }
    }

    /// Compares `count` states of `form`. Its seed follows from its name, so that a form meets the
    /// same cases whichever others are compared.
    pub fn form(&mut self, form: FormId, count: usize) -> Result<Score> {
        let isa = &self.machine.isa;
        let mut hasher = DefaultHasher::new();
        (isa.info().form_name(form), self.seed).hash(&mut hasher);
        let mut instances = Instances::new(self.machine, form, hasher.finish());
        let mut values = self.values(hasher.finish().rotate_left(32));
        // Both sides translate each new encoding, which costs as much as many states.
        let has_constants = isa
            .forms()
            .fields(form)
            .any(|it| it.kind != ClassKind::Registers);
        let each = (count / if has_constants { 100 } else { 30 })
            .max(count.isqrt() / 3)
            .max(1);
        let (mut score, mut batch, mut drawn) = (Score::default(), Vec::new(), 0);
        while drawn < count && score.unfit < 40 + 4 * drawn {
            let Some(code) = instances.draw() else {
                break;
            };
            let cases = self.cases(&code, each.min(count - drawn), &mut values, &mut score)?;
            drawn += cases.len();
            batch.push((code, cases));
        }
        self.judge(&batch, &mut score, MOST_CRASHES)?;
        Ok(score)
    }

    /// Compares `count` random legal packets, with one state each. Each holds one of `favoured`,
    /// and no form that is listed as unchecked.
    pub fn packets(&mut self, count: usize, favoured: &[FormId]) -> Result<Score> {
        let favoured = BTreeSet::from_iter(favoured.iter().copied());
        let unchecked = BTreeSet::from_iter(
            self.machine
                .forms()
                .filter(|&it| self.unchecked(it).is_some()),
        );
        let packer = self
            .machine
            .packer()
            .context("this machine has no packets")?;
        let mut generator = Generator::new(self.machine.isa, self.seed);
        let mut values = self.values(!self.seed);
        let (mut score, mut batch) = (Score::default(), Vec::new());
        let has_any =
            |code: &Code, set: &BTreeSet<_>| code.insts.iter().any(|it| set.contains(&it.form));
        for _ in 0..count.saturating_mul(1000) {
            let bytes = packer.assemble_text(&generator.text(), 0, Mode::Arrange);
            let code = bytes.ok().and_then(|it| Code::decode(self.machine, &it));
            let code = code.filter(|it| has_any(it, &favoured) && !has_any(it, &unchecked));
            let code = code.filter(|it| !may_write_twice(self.machine, it));
            let Some(code) = code.filter(|it| !has_wild_gather(self.machine, it)) else {
                continue;
            };
            let cases = self.cases(&code, 1, &mut values, &mut score)?;
            for (name, holds) in traits(self.machine, &code) {
                *score.traits.entry(name).or_default() += usize::from(holds) * cases.len();
            }
            batch.extend((!cases.is_empty()).then_some((code, cases)));
            if batch.len() == 500.min(count - score.compared()) {
                self.judge(&std::mem::take(&mut batch), &mut score, usize::MAX)?;
            }
            if score.compared() == count {
                break;
            }
        }
        self.judge(&batch, &mut score, usize::MAX)?;
        Ok(score)
    }

    /// Up to `count` cases of `code`. The first that cannot be run ends them, and is counted.
    fn cases(
        &mut self,
        code: &Code,
        count: usize,
        values: &mut Values<'_>,
        score: &mut Score,
    ) -> Result<Vec<Case>> {
        self.ours.load(code)?;
        let mut state = values.background(self.machine.sizes[usize::from(code.has_vectors)]);
        let mut cases = Vec::new();
        while cases.len() < count {
            match self.ours.case(code, &mut state, values) {
                Ok(case) => cases.push(case),
                Err(unfit) => {
                    (score.unfit, score.why_unfit) = (score.unfit + 1, Some(unfit));
                    break;
                }
            }
        }
        Ok(cases)
    }

    /// Runs `batch` under qemu and counts its cases, until `most_crashes` are not excused.
    fn judge(
        &mut self,
        batch: &[(Code, Vec<Case>)],
        score: &mut Score,
        most_crashes: usize,
    ) -> Result<()> {
        let all = batch
            .iter()
            .flat_map(|(code, cases)| cases.iter().map(move |case| (code, case)));
        let all = Vec::from_iter(all);
        let inputs = Vec::from_iter(
            all.iter()
                .map(|(code, case)| (&code.bytes[..], &case.before)),
        );
        let mut done = 0;
        while done < all.len() && score.crashes < most_crashes {
            for theirs in self.qemu.run(&inputs[done..])? {
                let (code, case) = all[done];
                self.count(code, case, &theirs, score);
                done += 1;
            }
        }
        Ok(())
    }

    fn count(&self, code: &Code, case: &Case, theirs: &Outcome, score: &mut Score) {
        let mut differences = case.ours.differences(theirs, self.machine);
        if differences.is_empty() {
            return score.agree += 1;
        }
        for entry in self.listed.iter().filter(|it| it.is_fault) {
            entry.excuse(self.machine, (code, case, theirs), &mut differences);
        }
        if differences.is_empty() {
            return score.excused += 1;
        }
        score.differ += 1;
        score.crashes += usize::from(matches!(theirs, Outcome::Crashes(_)));
        if score.shown.len() < self.most_shown {
            let text = explain::difference(self.machine, code, case, theirs, self.shows_whole);
            score.shown.push(text);
        }
    }
}

/// Whether two instructions write one register under conditions that can both hold. The assembler
/// takes such a packet, and the architecture leaves its result undefined where they do.
fn may_write_twice(machine: &Machine<'_>, code: &Code) -> bool {
    let (isa, info) = (&machine.isa, machine.isa.info());
    let guard = |inst: &Inst| {
        let sense = isa.attribute(inst, info.attribute("guard")?);
        (sense != 0).then(|| (inst.values[0], machine.has(inst, "guard_new"), sense))
    };
    let tables = isa.target().behaviour_tables();
    let whole = code.insts.iter().filter(|it| tables.of(it.form).is_some());
    let guarded = Vec::from_iter(whole.filter_map(|it| Some((it, guard(it)?))));
    let units = |inst| BTreeSet::from_iter(isa.writes(inst).flat_map(|it| info.units(it)));
    guarded.iter().enumerate().any(|(at, (first, a))| {
        guarded[..at].iter().any(|(second, b)| {
            let are_opposite = (a.0, a.1) == (b.0, b.1) && a.2 != b.2;
            let mut shared = &units(*first) & &units(*second);
            shared.retain(|&it| machine.name(it) != "pc");
            !are_opposite && !shared.is_empty()
        })
    })
}

/// Whether a gather lacks the store that the architecture requires beside it, or a gather or a
/// scatter takes its offsets from a load of the packet. Those cannot be kept within the region.
fn has_wild_gather(machine: &Machine<'_>, code: &Code) -> bool {
    let (isa, info) = (&machine.isa, machine.isa.info());
    let units = |kinds: [&str; 2], operand: &str| {
        let is_kind = |it: &&Inst| {
            kinds
                .iter()
                .any(|kind| info.form_name(it.form).contains(kind))
        };
        let registers = code.insts.iter().filter(is_kind).filter_map(|inst| {
            let index = isa.operand_names(inst.form).position(|it| it == operand)?;
            Some(Register(inst.values[index] as u16))
        });
        BTreeSet::from_iter(registers.flat_map(|it| info.units(it)))
    };
    code.text.contains("vgather") && !code.text.contains("vtmp.new")
        || !units(["vgather", "vscatter"], "u").is_disjoint(&units(["_tmp", "_cur"], "d"))
}

/// What random packets have to cover, and whether `code` does.
fn traits(machine: &Machine<'_>, code: &Code) -> [(&'static str, bool); 7] {
    let (isa, insts) = (&machine.isa, || code.insts.iter());
    let is_half = |inst: &Inst| isa.forms().form(inst.form).space != SpaceId::MAIN;
    let is_compound = |inst: &Inst| isa.target().packet_tables().traits(inst.form).compound;
    // The jump of a half or of a compound is also among the instructions that it means.
    let whole = insts().filter(|it| !is_half(it) && !is_compound(it));
    let jumps = whole.filter(|it| isa.flow(it) != Flow::Next).count();
    [
        ("with HVX", code.has_vectors),
        ("with `.new`", code.text.contains(".new")),
        ("with a duplex", insts().any(is_half)),
        ("with a compound", insts().any(is_compound)),
        ("with an extender", code.text.contains("##")),
        ("with two jumps", jumps > 1),
        ("that end a loop", code.text.contains(":endloop")),
    ]
}
