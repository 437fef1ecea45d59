//! Seeded functions in a neutral form, as a front end with local variables would lower them:
//! arithmetic, loads and stores, conditions, counted loops and calls of a run-time helper.

use fastrand::Rng;

/// The 64-bit words of memory that a function's first parameter points to.
pub const WORDS: i64 = 64;
/// The address of the helper, which takes two integers and gives one.
pub const HELPER: i64 = 0x1_2340;

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    Lshr,
    Ashr,
    Udiv,
}

#[derive(Clone, Copy)]
pub enum Relation {
    Eq,
    Ne,
    Slt,
    Sge,
    Ult,
}

/// One step of a stack machine on 64-bit integers. Variables and blocks are numbered from 0.
#[derive(Clone, Copy)]
pub enum Step {
    Number(i64),
    /// Pushes one of the two integer parameters, which are parameters 1 and 2.
    Parameter(usize),
    Get(usize),
    Set(usize),
    Binary(Operator),
    /// Pushes the word with this index.
    LoadField(i32),
    StoreField(i32),
    /// Pops an index, and pushes the 32-bit element there with its sign.
    LoadElement,
    /// Pops an index and then a value, and stores the value's low 32 bits there.
    StoreElement,
    Call,
    /// Pops two values, and goes to the first block if they are so related.
    Branch(Relation, usize, usize),
    Jump(usize),
    Start(usize),
    /// Says that every branch to the block has been made, which Cranelift wants to know early.
    Seal(usize),
    Return,
}

/// A function of a pointer and two integers, which gives an integer.
pub struct Function {
    pub steps: Vec<Step>,
    pub variables: usize,
    pub blocks: usize,
}

impl Function {
    /// A function of about this many statements.
    pub fn random(rng: &mut Rng, statements: usize) -> Self {
        let mut writer = Writer {
            rng,
            function: Self {
                steps: Vec::new(),
                variables: 2,
                blocks: 0,
            },
            visible: vec![0, 1],
            counters: Vec::new(),
        };
        writer.add([
            Step::Parameter(1),
            Step::Set(0),
            Step::Parameter(2),
            Step::Set(1),
        ]);
        writer.statements(statements, 0);
        // The result depends on every variable that is left, so little code is dead.
        writer.add([Step::Get(0)]);
        for variable in writer.visible.split_off(1) {
            writer.add([Step::Get(variable), Step::Binary(Operator::Add)]);
        }
        writer.add([Step::Return]);
        writer.function
    }

    /// How many instructions the function has, without constants and uses of variables.
    pub fn instructions(&self) -> usize {
        use Step::*;
        let count = |step: &Step| match step {
            Number(_) | Parameter(_) | Get(_) | Set(_) | Start(_) | Seal(_) => 0,
            Branch(..) => 2,
            LoadElement | StoreElement => 3,
            _ => 1,
        };
        self.steps.iter().map(count).sum()
    }
}

struct Writer<'a> {
    rng: &'a mut Rng,
    function: Function,
    /// The variables in scope that may be assigned.
    visible: Vec<usize>,
    /// The counters of the enclosing loops.
    counters: Vec<usize>,
}

impl Writer<'_> {
    fn add<const N: usize>(&mut self, steps: [Step; N]) {
        self.function.steps.extend(steps);
    }

    fn blocks<const N: usize>(&mut self) -> [usize; N] {
        self.function.blocks += N;
        std::array::from_fn(|index| self.function.blocks - N + index)
    }

    fn new_variable(&mut self) -> usize {
        self.function.variables += 1;
        self.function.variables - 1
    }

    fn any_variable(&mut self) -> usize {
        self.visible[self.rng.usize(..self.visible.len())]
    }

    /// Adds `count` statements, which `depth` others enclose.
    fn statements(&mut self, mut count: usize, depth: u32) {
        while count > 0 {
            count -= 1;
            let inner = self.rng.usize(1..=8).min(count);
            match self.rng.u32(..16) {
                0..3 if inner > 0 && depth < 4 => self.condition(inner, depth),
                3 if inner > 0 && self.counters.len() < 3 => self.counted_loop(inner, depth),
                _ => {
                    self.assignment();
                    continue;
                }
            }
            count -= inner;
        }
    }

    fn scope(&mut self, count: usize, depth: u32) {
        let outer = self.visible.len();
        self.statements(count, depth + 1);
        self.visible.truncate(outer);
    }

    fn assignment(&mut self) {
        self.expression(2);
        let step = match self.rng.u32(..10) {
            0 | 1 => Step::StoreField(self.rng.i32(0..WORDS as i32)),
            2 => {
                self.index();
                Step::StoreElement
            }
            3 | 4 if self.visible.len() < 14 => {
                let variable = self.new_variable();
                self.visible.push(variable);
                Step::Set(variable)
            }
            _ => {
                let variable = self.any_variable();
                let operator = [Operator::Add, Operator::Xor][self.rng.usize(..2)];
                self.add([Step::Get(variable), Step::Binary(operator)]);
                Step::Set(variable)
            }
        };
        self.add([step]);
    }

    fn condition(&mut self, count: usize, depth: u32) {
        use Relation::*;
        let ([yes, join], others) = (self.blocks(), self.rng.usize(..=count / 2));
        let [no] = if others > 0 { self.blocks() } else { [join] };
        self.expression(1);
        self.operand(0);
        let relation = [Eq, Ne, Slt, Sge, Ult][self.rng.usize(..5)];
        self.add([Step::Branch(relation, yes, no)]);
        for (block, count) in [(yes, count - others), (no, others)] {
            if count > 0 {
                self.add([Step::Seal(block), Step::Start(block)]);
                self.scope(count, depth);
                self.add([Step::Jump(join)]);
            }
        }
        self.add([Step::Seal(join), Step::Start(join)]);
    }

    fn counted_loop(&mut self, count: usize, depth: u32) {
        use Step::*;
        let ([head, body, done], counter) = (self.blocks(), self.new_variable());
        let trips = self.rng.i64(2..12);
        self.add([Number(0), Set(counter), Jump(head), Start(head)]);
        self.add([
            Get(counter),
            Number(trips),
            Branch(Relation::Slt, body, done),
        ]);
        self.add([Seal(body), Start(body)]);
        self.counters.push(counter);
        self.scope(count, depth);
        self.counters.pop();
        self.add([Get(counter), Number(1), Binary(Operator::Add), Set(counter)]);
        self.add([Jump(head), Seal(head), Seal(done), Start(done)]);
    }

    /// Pushes an index that lies within the memory.
    fn index(&mut self) {
        if let Some(&counter) = self.counters.last() {
            return self.add([Step::Get(counter)]);
        }
        let variable = Step::Get(self.any_variable());
        self.add([
            variable,
            Step::Number(WORDS - 1),
            Step::Binary(Operator::And),
        ]);
    }

    /// Pushes a value that is no constant.
    fn expression(&mut self, depth: u32) {
        use Operator::*;
        let step = match self.rng.u32(if depth == 0 { 0..8 } else { 0..24 }) {
            0..6 => Step::Get(self.any_variable()),
            6 => Step::LoadField(self.rng.i32(0..WORDS as i32)),
            7 => {
                self.index();
                Step::LoadElement
            }
            kind => {
                self.expression(depth - 1);
                if (8..11).contains(&kind) {
                    let amount = self.rng.i64(1..32);
                    self.add([Step::Number(amount)]);
                } else {
                    self.operand(depth - 1);
                }
                match kind {
                    8..11 => Step::Binary([Shl, Lshr, Ashr][kind as usize - 8]),
                    11 => Step::Call,
                    12 if self.rng.bool() => {
                        self.add([Step::Number(1), Step::Binary(Or)]);
                        Step::Binary(Udiv)
                    }
                    _ => Step::Binary(
                        [Add, Add, Add, Sub, Sub, Mul, And, Or, Xor][self.rng.usize(..9)],
                    ),
                }
            }
        };
        self.add([step]);
    }

    /// Pushes a constant or an expression.
    fn operand(&mut self, depth: u32) {
        let number = match self.rng.u32(..16) {
            0..4 => self.rng.i64(1..16),
            4 | 5 => self.rng.i64(-1000..1000),
            6 => self.rng.i32(..).into(),
            _ => return self.expression(depth),
        };
        self.add([Step::Number(number)]);
    }
}
