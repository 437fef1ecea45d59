//! The matcher: walks the trie over a line's tokens, backtracking where classes overlap.
//!
//! The first row that accepts a line wins, unless the generator found that a better one may accept
//! it too, or an expression swallowed a name. Then the walk goes on and keeps the best.

use crate::expression::{self, TextTables, is_name_byte};
use crate::form::{FormTables, Role};
use crate::lex::{END, Lexer, Lexicon, Token};
use crate::mismatch::{Mismatch, Miss, NearMisses};
use crate::trie::{Action, Edge, MatchTables, Reader, Row, Step};
use crate::{Cpu, FormId, Inst, Isa, SpaceId, Symbols, Target, Value, float, set_bits};

/// The most bytes in a line that the matcher takes.
pub const MAX_LINE: usize = 1 << 20;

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
    #[inline]
    #[must_use]
    pub fn match_into(
        &self,
        space: SpaceId,
        line: &[u8],
        symbols: &mut dyn Symbols,
        inst: &mut Inst,
    ) -> bool {
        self.match_views()
            .walk(self.cpu(), space, line, symbols, inst, &mut ())
    }

    /// Why `line` matches no form of `space`, worked out from the nearest ones.
    #[cold]
    pub fn mismatch(&self, space: SpaceId, line: &[u8], symbols: &mut dyn Symbols) -> Mismatch<'t> {
        let (views, mut misses) = (self.match_views(), NearMisses::default());
        views.walk(
            self.cpu(),
            space,
            line,
            symbols,
            &mut Inst::default(),
            &mut misses,
        );
        misses.conclude(views, self.features(), line)
    }

    /// Shows `observer` every step that fails and every form that accepts `line`.
    pub fn observe_match(
        &self,
        space: SpaceId,
        line: &[u8],
        symbols: &mut dyn Symbols,
        mut observer: &mut dyn Observer,
    ) {
        let views = self.match_views();
        views.walk(
            self.cpu(),
            space,
            line,
            symbols,
            &mut Inst::default(),
            &mut observer,
        );
    }

    #[inline]
    fn match_views(&self) -> Views<'t> {
        let target = self.target();
        Views {
            forms: target.form_tables(),
            tables: target.match_tables(),
            lexicon: target.lexicon(),
            text: target.text_tables(),
        }
    }
}

/// Watches a walk of the trie.
pub trait Observer {
    /// Whether it wants to see anything. If so, the walk does not stop at the first match.
    fn watches(&self) -> bool {
        true
    }

    /// The operand with this index starts at `offset`.
    fn operand(&mut self, _operand: usize, _offset: u32) {}

    /// A path through the trie ends at `offset`.
    fn miss(&mut self, _offset: u32, _miss: Miss) {}

    /// A form accepts the line.
    fn accept(&mut self, _inst: &Inst) {}
}

impl Observer for () {
    #[inline(always)]
    fn watches(&self) -> bool {
        false
    }
}

impl Observer for &mut dyn Observer {
    fn operand(&mut self, operand: usize, offset: u32) {
        (**self).operand(operand, offset);
    }

    fn miss(&mut self, offset: u32, miss: Miss) {
        (**self).miss(offset, miss);
    }

    fn accept(&mut self, inst: &Inst) {
        (**self).accept(inst);
    }
}

impl Views<'_> {
    fn walk<O: Observer>(
        self,
        cpu: &Cpu,
        space: SpaceId,
        line: &[u8],
        symbols: &mut dyn Symbols,
        inst: &mut Inst,
        observer: &mut O,
    ) -> bool {
        let root = u32::from_le_bytes(self.tables.roots[space.index()]);
        if root == 0 || line.len() > MAX_LINE {
            return false;
        }
        inst.reset(FormId(0), 0);
        let mut walk = Walk {
            views: self,
            lexer: Lexer::new(self.lexicon, line),
            cpu,
            symbols,
            inst,
            observer,
            swallowed: 0,
            best: None,
        };
        if walk.run(root, walk.lexer.token(0)) {
            return true;
        }
        walk.best.map(|(_, best)| *walk.inst = best).is_some()
    }
}

struct Walk<'a, O> {
    views: Views<'a>,
    lexer: Lexer<'a>,
    cpu: &'a Cpu,
    symbols: &'a mut dyn Symbols,
    /// The operands read on the current path.
    inst: &'a mut Inst,
    observer: &'a mut O,
    /// The bytes of that path that symbolic expressions took, and the `(` that open others.
    swallowed: u32,
    best: Option<((u32, u16), Inst)>,
}

impl<O: Observer> Walk<'_, O> {
    /// Tries the step at `at` and its siblings. True means that `inst` is the final match.
    fn run(&mut self, mut at: u32, mut token: Token) -> bool {
        let tables = self.views.tables;
        loop {
            let step = tables.step(at);
            let taken = match step.action() {
                Action::Literal if u32::from(token.symbol) == step.argument() => {
                    Some((at + 1, self.lexer.token(token.end)))
                }
                Action::Literal => self.missed(token, Miss::Literal(step.argument() as u16)),
                Action::Switch => match tables.follow(at, token.symbol) {
                    Some(next) => Some((next, self.lexer.token(token.end))),
                    None => self.missed(token, Miss::Switch(at)),
                },
                Action::Name => {
                    self.observer.operand(step.operand(), token.start);
                    let root = tables.readers[step.argument() as usize].names;
                    match self.name(at, step, root, token, token.start) {
                        Ok(next) => next.map(|next| (at + 1, next)),
                        Err(Matched) => return true,
                    }
                }
                Action::Optional if self.optional(at, step, token) => return true,
                Action::Float | Action::Number if self.number(at, step, token) => return true,
                Action::Accept if token.symbol != END => self.missed(token, Miss::End),
                Action::Accept if self.accept(&tables.rows[step.argument() as usize]) => {
                    return true;
                }
                _ => None,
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
    fn missed<T>(&mut self, token: Token, miss: Miss) -> Option<T> {
        self.observer.miss(token.start, miss);
        None
    }

    /// Reads a name from `state` on, longest first. It runs the rest of the trie after each but
    /// the last, and gives the token after that one, which the caller goes on with.
    #[inline(always)]
    fn name(
        &mut self,
        at: u32,
        step: Step,
        mut state: u32,
        mut token: Token,
        start: u32,
    ) -> Result<Option<Token>, Matched> {
        let tables = self.views.tables;
        let mut here = tables.name_state(state);
        while here.goes_on()
            && let Some(next) = tables.follow(Edge::NAME + state, token.symbol)
        {
            let rest = self.lexer.token(token.end);
            if here.name().is_some() {
                self.longer_name(at, step, next, rest, start)?;
                break;
            }
            (state, token, here) = (next, rest, tables.name_state(next));
        }
        let mut miss = Miss::Class(step.argument());
        while let Some((value, needs)) = here.name() {
            if !self.cpu.satisfies(needs) {
                miss = Miss::NameNeeds(needs);
            } else if self.store(step, Value::Number(value.into())) {
                if self.observer.watches() && token.start == start {
                    self.observer.miss(start, miss);
                }
                return Ok(Some(token));
            } else {
                miss = Miss::Tie;
            }
            if !here.has_another() {
                break;
            }
            state += 1;
            here = tables.name_state(state);
        }
        self.observer.miss(start, miss);
        Ok(None)
    }

    #[inline(never)]
    fn longer_name(
        &mut self,
        at: u32,
        step: Step,
        state: u32,
        token: Token,
        start: u32,
    ) -> Result<(), Matched> {
        match self.name(at, step, state, token, start)? {
            Some(next) if self.run(at + 1, next) => Err(Matched),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn store(&mut self, step: Step, value: Value) -> bool {
        if step.tied() {
            return self.inst.get(step.operand()) == value;
        }
        self.inst.set(step.operand(), value);
        true
    }

    fn optional(&mut self, at: u32, step: Step, token: Token) -> bool {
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

    fn number(&mut self, at: u32, step: Step, token: Token) -> bool {
        let tables = self.views.tables;
        let reader = &tables.readers[step.argument() as usize];
        let (line, operand) = (self.lexer.line, step.operand());
        self.observer.operand(operand, token.start);
        if reader.names != 0
            && self
                .longer_name(at, step, reader.names, token, token.start)
                .is_err()
        {
            return true;
        }
        let mut start = token.start as usize;
        let mark = reader.mark.of(tables.text.as_bytes());
        let signs = mark
            .iter()
            .zip(&line[start..])
            .take_while(|(a, b)| a == b)
            .count();
        let marked = signs == mark.len() && signs != 0;
        start += signs;
        let runs_on = |before: usize| is_name_byte(line[before]) && line.get(start) == Some(&b'.');
        let read = match start.checked_sub(1).is_some_and(runs_on) {
            true => Err((token.start, Miss::Class(step.argument()))),
            false => self.read_number(step, reader, start),
        };
        let (value, end) = match read {
            Ok(read) => read,
            Err((offset, miss)) => {
                self.observer.miss(offset, miss);
                return false;
            }
        };
        if !self.store(step, value) {
            self.observer.miss(token.start, Miss::Tie);
            return false;
        }
        let before = (self.inst.marked, self.swallowed);
        self.inst.marked |= u32::from(marked) << operand;
        self.swallowed += match value {
            Value::Symbol(_) => (end - start) as u32,
            Value::Number(_) => u32::from(line.get(start) == Some(&b'(')),
        };
        let matched = self.run(at + 1, self.lexer.token(end as u32));
        if !matched {
            (self.inst.marked, self.swallowed) = before;
        }
        matched
    }

    #[inline]
    fn read_number(
        &mut self,
        step: Step,
        reader: &Reader,
        start: usize,
    ) -> Result<(Value, usize), (u32, Miss)> {
        let (line, forms, cpu) = (self.lexer.line, self.views.forms, self.cpu);
        let expected = (start as u32, Miss::Class(step.argument()));
        if step.action() == Action::Float {
            let class = &forms.classes[reader.class.index()];
            let format = float::Format {
                exponent: class.size,
                fraction: class.fraction,
            };
            let (bits, len) = float::parse(&line[start..], format).ok_or(expected)?;
            return Ok((Value::Number(bits as i64), start + len));
        }
        let formula = |program, value| forms.compute(cpu, program, value);
        expression::parse(self.views.text, &formula, line, start, self.symbols).map_err(|error| {
            match error.fault {
                expression::Fault::Missing | expression::Fault::Symbol if error.offset == start => {
                    expected
                }
                fault => (error.offset as u32, Miss::Expression(fault)),
            }
        })
    }

    fn accept(&mut self, row: &Row) -> bool {
        let forms = self.views.forms;
        let form = forms.form(row.form);
        let enabled = self.cpu.satisfies(form.needs);
        let unmarked = form.role == Role::Prefixed && self.inst.marked == 0;
        if unmarked || !enabled && !self.observer.watches() {
            return false;
        }
        let inst = &mut *self.inst;
        (inst.form, inst.count) = (row.form, form.count);
        inst.symbolic &= ((1u64 << form.count) - 1) as u32 & !inst.omitted;
        for operand in set_bits(inst.omitted) {
            inst.values[operand] = forms.field(row.form, operand).default;
        }
        let checked = forms.check(self.cpu, inst, row.checks);
        if checked.is_err() || !enabled {
            let miss = Miss::Form {
                form: row.form,
                needs: (!enabled).then_some(form.needs),
                refusal: checked.err(),
                constraint: row.constraint,
            };
            self.observer.miss(self.lexer.line.len() as u32, miss);
            return false;
        }
        self.observer.accept(inst);
        if !row.contested && self.swallowed == 0 && !self.observer.watches() {
            return true;
        }
        let key = (self.swallowed, row.rank);
        if self.best.as_ref().is_none_or(|(best, _)| key < *best) {
            self.best = Some((key, *inst));
        }
        false
    }
}

/// Ends the walk: `inst` is the final match.
struct Matched;
