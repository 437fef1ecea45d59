//! Packs the behaviours for the emulator.

use isagen_runtime::tables::behaviour::{CapabilityRow, CounterRow, GdbRow, Kind, LinuxRow};
use isagen_runtime::{AttributeId, Condition, Le32, Register, Span};

use super::Description;
use super::row::rows;
use super::view::view;
use crate::model::expression::{Expr, ExprId, Expressions};
use crate::model::pool::Texts;

view!(behaviour::BehaviourTables {
    forms: Vec<Le32>,
    suffixes: Vec<(u8, u32)>,
    words: Vec<Le32>,
    strings: Vec<Span>,
    text: String,
    needs: Condition,
    anded: Vec<Register>,
    aligned: bool,
    delay_slot: bool,
    annulling: Option<AttributeId>,
    stack: Option<Register>,
    linux: Option<LinuxRow>,
    capabilities: Vec<CapabilityRow>,
    counters: Vec<CounterRow>,
    gdb: Vec<GdbRow>,
    gdb_registers: Vec<Option<Register>>,
});

rows! {
    behaviour::LinuxRow {
        number, arguments, result, even_pairs, clear_cache, probe_features, o_directory, o_nofollow
    };
    behaviour::CapabilityRow { needs, bit };
    behaviour::CounterRow { needs, outside, with, is_time, shift };
    behaviour::GdbRow { needs, feature, architecture, registers, bits, float };
}

/// Builds the view.
pub fn build(Description { model, .. }: &Description) -> Data {
    let (behaviours, mut texts) = (&model.behaviours, Texts::default());
    let mut packer = Packer {
        pool: &behaviours.expressions,
        positions: vec![None; behaviours.expressions.ids().len()],
        words: Vec::new(),
    };
    let forms = Vec::from_iter(model.forms.iter().map(|form| {
        let behaviour = form.behaviour.as_ref();
        let entry = behaviour.map_or(0, |it| (packer.pack(it.root) + 1) * 4 + it.phase as u32);
        entry.to_le_bytes()
    }));
    let suffixes = behaviours.suffixes.iter();
    let mut suffixes = Vec::from_iter(suffixes.map(|(set, it)| (*set, packer.pack(it.root))));
    suffixes.sort_by_key(|&(set, _)| (std::cmp::Reverse(set.count_ones()), set));
    Data {
        forms,
        suffixes,
        words: packer.words,
        strings: behaviours.strings.iter().map(|it| texts.add(it)).collect(),
        text: texts.text,
        needs: behaviours.needs,
        anded: behaviours.anded.clone(),
        aligned: behaviours.aligned,
        delay_slot: behaviours.delay_slot,
        annulling: behaviours.annulling,
        stack: behaviours.stack,
        linux: behaviours.linux,
        capabilities: behaviours.capabilities.clone(),
        counters: behaviours.counters.clone(),
        gdb: behaviours.gdb.clone(),
        gdb_registers: behaviours.gdb_registers.clone(),
    }
}

struct Packer<'a> {
    pool: &'a Expressions,
    /// Where each expression is, once it is packed.
    positions: Vec<Option<u32>>,
    words: Vec<Le32>,
}

impl Packer<'_> {
    fn pack(&mut self, id: ExprId) -> u32 {
        if let Some(position) = self.positions[id.0 as usize] {
            return position;
        }
        let pool = self.pool;
        let mut nodes = |ids: &[ExprId]| Vec::from_iter(ids.iter().map(|&it| self.pack(it)));
        let (kind, arguments) = match pool[id] {
            Expr::Constant(number) => (Kind::Constant, vec![number as u32, (number >> 32) as u32]),
            Expr::Symbolic(_) => (Kind::Constant, vec![0, 0]),
            Expr::Operand(index) => (Kind::Operand, vec![index]),
            Expr::Feature(index) => (Kind::Feature, vec![index]),
            Expr::Binary(op, a, b) => (Kind::Binary(op), nodes(&[a, b])),
            Expr::Resize(value) => (Kind::Resize, nodes(&[value])),
            Expr::If(test, then, otherwise) => (Kind::If, nodes(&[test, then, otherwise])),
            Expr::Action(action, ref arguments) => (Kind::Action(action), nodes(arguments)),
            Expr::Float(op, ref arguments) => (Kind::Float(op), nodes(arguments)),
            Expr::Parameter(_) | Expr::Call(..) | Expr::Body(_) => {
                unreachable!("a behaviour has its functions written out")
            }
        };
        let position = self.words.len() as u32;
        self.words
            .push(kind.header(arguments.len() as u8, pool.width(id)));
        self.words
            .extend(arguments.into_iter().map(u32::to_le_bytes));
        self.positions[id.0 as usize] = Some(position);
        position
    }
}
