//! The matcher: walks the trie over a line's tokens, backtracking where classes overlap.
//!
//! The first row that accepts a line wins, unless the generator found that a better one may accept
//! it too, or an expression swallowed a name. Then the walk goes on and keeps the best.

mod numbers;
mod sets;

use crate::codec::symbols::Symbols;
use crate::cpu::Cpu;
use crate::error::EncodeError;
use crate::id::{FormId, SpaceId};
use crate::inst::{Inst, Value};
use crate::isa::Isa;
use crate::tables::form::{FormTables, Role};
use crate::tables::lexicon::{ANOTHER, EMPTY, END, Lexicon, UNKNOWN};
use crate::tables::pool::set_bits;
use crate::tables::program::{Inputs, evaluate, may_hold};
use crate::tables::text::TextTables;
use crate::tables::trie::{Action, Edge, MatchTables, Row, Step};
use crate::target::Target;
use crate::text::float;
use crate::text::mismatch::{Mismatch, Miss, NearMisses};
use crate::text::tokens::Tokens;

/// The most bytes in a line that the matcher takes.
pub const MAX_LINE: usize = u16::MAX as usize;

/// All the views that matching reads.
#[derive(Clone, Copy)]
pub(crate) struct Views<'t> {
    pub forms: &'t FormTables<'t>,
    pub tables: &'t MatchTables<'t>,
    pub lexicon: &'t Lexicon<'t>,
    pub text: &'t TextTables<'t>,
}

impl<'t, T: Target + ?Sized> Isa<'t, T> {
    /// Matches one whole statement, with no label or comment, as a form of `space` into `inst`.
    /// If that fails, [`Self::mismatch`] tells why.
    #[must_use]
    pub fn match_into(
        &self,
        space: SpaceId,
        line: &[u8],
        symbols: &mut dyn Symbols,
        inst: &mut Inst,
    ) -> bool {
        let views = self.match_views();
        views.walk(self.cpu(), space, line, symbols, inst, &mut ())
    }

    /// Whether `name` can only be a symbol: no template, modifier or number takes its start.
    #[doc(hidden)]
    pub fn is_plain_name(&self, name: &[u8]) -> bool {
        let Views { lexicon, text, .. } = self.match_views();
        matches!(name, [b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.', ..])
            && !text.may_modify(0, name[0])
            && lexicon.token(name, 0).is_some_and(|it| it.0 == UNKNOWN)
            && float::parse(name, float::DOUBLE).is_none()
    }

    /// Why `line` matches no form of `space`, worked out from the nearest ones.
    #[cold]
    pub fn mismatch(&self, space: SpaceId, line: &[u8], symbols: &mut dyn Symbols) -> Mismatch<'t> {
        let (views, mut misses) = (self.match_views(), NearMisses::default());
        let inst = &mut Inst::default();
        views.walk(self.cpu(), space, line, symbols, inst, &mut misses);
        misses.conclude(views, self.features(), line)
    }

    #[inline]
    fn match_views(&self) -> Views<'t> {
        let target = self.target();
        Views {
            forms: self.forms(),
            tables: target.match_tables(),
            lexicon: target.lexicon(),
            text: target.text_tables(),
        }
    }
}

/// Watches a walk of the trie. `()` sees nothing, and costs nothing.
pub(in crate::text) trait Observer {
    /// Whether the walk is to go on after a match, and to work out the details of each miss.
    const WATCHES: bool = false;

    /// The operand with this index starts at `offset`.
    fn operand(&mut self, _operand: usize, _offset: usize) {}

    /// A path through the trie ends at `offset`.
    fn miss(&mut self, _offset: usize, _miss: Miss) {}
}

impl Observer for () {}

impl Views<'_> {
    /// Sets the operands that `row` leaves out. False means that one has no register to stand for.
    #[cold]
    fn imply(self, cpu: &Cpu, row: &Row, inst: &mut Inst) -> bool {
        let forms = self.forms;
        let mut implied = row.implied.of(self.tables.implied).iter();
        implied.all(|&(operand, formula)| {
            let class = forms.class(forms.field(row.form, operand.into()));
            let value = evaluate(forms.nodes, formula, Inputs::of(cpu, inst));
            value.is_ok_and(|value| {
                inst.values[usize::from(operand)] = value;
                forms.entry_with_value(cpu, class, value).is_some()
            })
        })
    }

    #[inline(always)]
    fn walk<O: Observer>(
        self,
        cpu: &Cpu,
        space: SpaceId,
        line: &[u8],
        symbols: &mut dyn Symbols,
        inst: &mut Inst,
        observer: &mut O,
    ) -> bool {
        let root = self.tables.roots.get(space.index());
        let root = root.map_or(0, |root| u32::from_le_bytes(*root));
        if root == 0 || line.len() > MAX_LINE {
            return false;
        }
        self.forms.start(inst, FormId(0), 0);
        let mut walk = Walk {
            views: self,
            line,
            tokens: Tokens::NONE,
            cpu,
            symbols,
            inst,
            observer,
            swallowed: 0,
            best: None,
        };
        walk.tokens.read(self.lexicon, line, 0);
        if walk.run(root, 0) {
            return true;
        }
        let best = walk.best.as_ref();
        best.map(|(_, best)| walk.inst.copy_from(best)).is_some()
    }
}

struct Walk<'a, O> {
    views: Views<'a>,
    line: &'a [u8],
    tokens: Tokens,
    cpu: &'a Cpu,
    symbols: &'a mut dyn Symbols,
    /// The operands read on the current path.
    inst: &'a mut Inst,
    observer: &'a mut O,
    /// The bytes of the current path that symbolic expressions took, plus one for each other
    /// expression that opens with `(`.
    swallowed: usize,
    /// The best match so far, after its `swallowed` and its rank; lower is better.
    best: Option<((usize, u16), Inst)>,
}

impl<O: Observer> Walk<'_, O> {
    /// Tries the step at `at` and its siblings on the token with the index `token`. True means that
    /// `inst` is the final match.
    fn run(&mut self, mut at: u32, mut token: usize) -> bool {
        let tables = *self.views.tables;
        loop {
            let (step, symbol) = (tables.step(at), self.tokens.symbol(token));
            if step.0 == Step::new(Action::Literal, symbol.into(), 0, false).0 {
                (at, token) = (at + 1, token + 1);
                continue;
            }
            let (action, argument) = (step.action(), step.argument());
            let taken = if let Action::Name | Action::MaybeName = action {
                let (operand, start) = (step.operand(), self.tokens.start(token));
                self.observer.operand(operand, start);
                let first = tables.follow(argument, symbol);
                let (mut edge, mut rest, is_only) = match (first, action) {
                    (None, Action::MaybeName) => (tables.follow(argument, EMPTY), token, true),
                    (edge, _) => (edge, token + 1, action == Action::Name),
                };
                if rest == token || edge.is_none() {
                    self.miss(token, Miss::Names(argument));
                }
                while let Some(part) = edge.filter(|it| it.name().is_none() && is_only)
                    && let Some(next) = tables.follow(part.to(), self.tokens.symbol(rest))
                {
                    (edge, rest) = (Some(next), rest + 1);
                }
                match edge.map(Edge::only_value) {
                    Some(Some(value)) if is_only && !step.tied() => {
                        self.inst.values[operand] = value.into();
                        Some((at + 1, rest))
                    }
                    Some(_) if self.any_name(at, step, token) => return true,
                    _ => None,
                }
            } else if action == Action::Switch {
                let edge = tables.follow(argument, symbol);
                edge.map(|edge| (edge.to(), token + 1))
                    .or_else(|| self.miss(token, Miss::Switch(argument)))
            } else if action == Action::Literal && u32::from(symbol) == argument {
                Some((at + 1, token + 1))
            } else if self.other_step(at, step, token) {
                return true;
            } else {
                None
            };
            match (taken, step.otherwise()) {
                (None, 0) => return false,
                (Some(next), 0) => (at, token) = next,
                (Some((next, rest)), _) if self.run(next, rest) => return true,
                (_, otherwise) => at = otherwise,
            }
        }
    }

    #[inline(always)]
    fn other_step(&mut self, at: u32, step: Step, token: usize) -> bool {
        let miss = match step.action() {
            Action::Literal => Miss::Literal(step.argument() as u16),
            Action::Optional => return self.optional(at, step, token),
            Action::Accept if self.tokens.symbol(token) != END => Miss::End,
            Action::Accept => {
                return self.accept(&self.views.tables.rows[step.argument() as usize]);
            }
            _ => return self.number(at, step, token),
        };
        self.miss(token, miss).is_some()
    }

    #[inline(always)]
    fn miss(&mut self, token: usize, miss: Miss) -> Option<(u32, usize)> {
        self.observer.miss(self.tokens.start(token), miss);
        None
    }

    /// Tries every name that the step at `at` can take from `first` on, the empty one last.
    #[inline(never)]
    fn any_name(&mut self, at: u32, step: Step, first: usize) -> bool {
        let root = step.argument();
        self.name(at, step, root, (first, first)) || {
            self.miss(first, Miss::Names(root));
            let empty = self.views.tables.follow(root, EMPTY);
            empty.is_some_and(|edge| self.take_name(at, step, edge, (first, first)))
        }
    }

    /// Goes on from `state` with a name that started at the first of `tokens`, longest first.
    fn name(&mut self, at: u32, step: Step, mut state: u32, tokens: (usize, usize)) -> bool {
        let (tables, (first, mut token)) = (self.views.tables, tokens);
        while let Some(edge) = tables.follow(state, self.tokens.symbol(token)) {
            (state, token) = (edge.to(), token + 1);
            if edge.name().is_some() {
                return state != 0 && self.name(at, step, state, (first, token))
                    || self.take_name(at, step, edge, (first, token));
            }
        }
        false
    }

    /// Goes on after the name that `edge` ends, which has the tokens from `first` up to `rest`.
    #[inline(always)]
    fn take_name(&mut self, at: u32, step: Step, mut edge: Edge, tokens: (usize, usize)) -> bool {
        let (tables, (first, rest)) = (self.views.tables, tokens);
        while let Some((value, needs)) = tables.name(edge) {
            let (operand, value) = (step.operand(), i64::from(value));
            if !self.cpu.satisfies(needs) {
                self.miss(first, Miss::NameNeeds(needs));
            } else if !step.tied() || self.inst.get(operand) == Value::Number(value) {
                self.inst.values[operand] = value;
                return self.run(at + 1, rest);
            } else {
                self.miss(first, Miss::Tie);
            }
            edge = tables.follow(edge.to(), ANOTHER).unwrap_or(Edge::NONE);
        }
        false
    }

    fn optional(&mut self, at: u32, step: Step, token: usize) -> bool {
        if self.run(at + 1, token) {
            return true;
        }
        let (steps, operands) = (step.argument() / 64, step.argument() % 64);
        let before = self.inst.omitted;
        self.inst.omitted |= (((1u64 << operands) - 1) << step.operand()) as u32;
        let matched = self.run(at + 1 + steps, token);
        if !matched {
            self.inst.omitted = before;
        }
        matched
    }

    #[inline(never)]
    fn accept(&mut self, row: &Row) -> bool {
        let forms = self.views.forms;
        let form = forms.form(row.form);
        let enabled = self.cpu.satisfies(form.needs);
        let unmarked = form.role == Role::Prefixed && self.inst.marked == 0;
        if unmarked || !enabled && !O::WATCHES {
            return false;
        }
        let inst = &mut *self.inst;
        (inst.form, inst.count) = (row.form, form.count);

        for operand in set_bits(inst.omitted) {
            inst.values[operand] = forms.field(row.form, operand).default;
        }
        let checked = match row.implied.1 == 0 || self.views.imply(self.cpu, row, inst) {
            true => forms.check(self.cpu, inst, row.checks),
            false => Err(EncodeError::Constraint),
        };
        if checked.is_err() || !enabled {
            let mut conditions = row.conditions.of(self.views.tables.conditions).iter();
            let is_broken = |it: &&(_, _)| !may_hold(forms.nodes, it.0, Inputs::of(self.cpu, inst));
            let broken = O::WATCHES.then(|| conditions.find(is_broken));
            let miss = Miss::Form {
                form: row.form,
                needs: (!enabled).then_some(form.needs),
                error: checked.err(),
                constraint: broken.flatten().map(|it| it.1).unwrap_or_default(),
            };
            self.observer.miss(self.line.len(), miss);
            return false;
        }
        if !row.contested && self.swallowed == 0 && !O::WATCHES {
            return true;
        }
        let key = (self.swallowed, row.rank);
        if self.best.as_ref().is_none_or(|(best, _)| key < *best) {
            let best = self.best.get_or_insert_default();
            best.0 = key;
            best.1.copy_from(inst);
        }
        false
    }
}
