//! The matcher's trie of match classes, and the tries of each class's names.

use std::cmp::Reverse;

use isagen_runtime::tables::form::{ClassKind, Coding};
use isagen_runtime::tables::lexicon::{ANOTHER, EMPTY, Lexicon, Symbol};
use isagen_runtime::tables::program::Program;
use isagen_runtime::tables::trie::{Action, Reader, Row, Step};
use isagen_runtime::{ClassId, Condition, FormId, Le32, Le64, Span, Target};
use rustc_hash::FxHashMap;

use super::Description;
use super::edges::{PendingEdge, States};
use super::row::rows;
use super::view::view;
use crate::model::pool::{Distinct, Runs, Texts};
use crate::model::{Class, Form, Model, Part};

view!(trie::MatchTables {
    roots: Vec<Le32>,
    steps: Vec<Le64>,
    edges: Vec<Le64>,
    gated_names: Vec<(u16, Condition)>,
    readers: Vec<Reader>,
    rows: Vec<Row>,
    conditions: Vec<(Program, Span)>,
    implied: Vec<(u8, Program)>,
    called: Vec<Span>,
    text: String,
});

rows! {
    trie::Reader { class, names, mark, joint, spelling, has_sign };
    trie::Row { form, rank, contested, checks, conditions, implied } with {
        const ABOUT: &str = "The matcher's rows, one for each form, by `FormId`. The comment on a \
            row gives the form's name and syntax, the features that it needs, and the match \
            classes that a line has to consist of. `steps` holds those classes as a trie, whose \
            leaves are these rows. Of two rows that match a line, the lower `rank` wins. `checks` \
            has a bit for each operand whose range is checked after the match. Further rows \
            are for spellings that leave operands out.";

        fn note(&self, _: usize, model: &Model) -> Option<String> {
            let form = model.form(self.form);
            let needs = match form.needs {
                Condition::ALWAYS => "nothing".to_owned(),
                needs => model.features.text(needs),
            };
            let classes = crate::model::match_classes::of(model, form).join(" ");
            let (name, syntax) = (&form.name, model.template(form));
            Some(format!("{name}: `{syntax}`, needs {needs}\n{classes}"))
        }
    };
}

/// A step with no place in the trie yet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    action: Action,
    argument: u32,
    operand: u8,
    tied: bool,
    /// For an optional part, its steps in [`TrieBuilder::parts`].
    part: u32,
}

impl Key {
    fn new(action: Action, argument: u32) -> Self {
        Self {
            action,
            argument,
            operand: 0,
            tied: false,
            part: 0,
        }
    }

    fn step(self) -> Step {
        Step::new(self.action, self.argument, self.operand, self.tied)
    }
}

#[derive(Default)]
struct TrieNode {
    children: Vec<(Key, usize)>,
    /// How many forms lie below the node.
    weight: usize,
}

struct TrieBuilder<'a> {
    model: &'a Model,
    lexicon: &'a Lexicon<'a>,
    texts: Texts,
    /// Each class's reader, once it is used.
    class_readers: Vec<Option<(Action, u32)>>,
    name_roots: FxHashMap<ClassId, u32>,
    readers: Vec<Reader>,
    states: States,
    parts: Distinct<Vec<Key>>,
    nodes: Vec<TrieNode>,
    children: FxHashMap<(usize, Key), usize>,
}

/// Builds the view.
pub fn build(description: &Description) -> Data {
    build_for(description, None)
}

impl Description {
    /// Runs `work` with a matcher that knows only `form`, which tells why that form refuses a line.
    pub fn with_only<T>(&mut self, form: FormId, work: impl FnOnce(&Self) -> T) -> T {
        let narrow = Cell::new(build_for(self, Some(form)), |data| data.lend());
        let whole = std::mem::replace(&mut self.views.match_tables, narrow.into());
        let result = work(self);
        self.views.match_tables = whole;
        result
    }
}

fn build_for(description: &Description, only: Option<FormId>) -> Data {
    let model = &description.model;
    let mut builder = TrieBuilder {
        model,
        lexicon: description.lexicon(),
        texts: Texts::default(),
        class_readers: vec![None; model.classes.len()],
        name_roots: FxHashMap::default(),
        readers: Vec::new(),
        states: States(vec![Vec::new()]),
        parts: Distinct::default(),
        nodes: model.spaces.iter().map(|_| TrieNode::default()).collect(),
        children: FxHashMap::default(),
    };
    let forms = model.forms().filter(|it| only.is_none_or(|id| id == it.0));
    let (mut conditions, texts) = (Runs::default(), &mut builder.texts);
    let mut forms = Vec::from_iter(forms.enumerate());
    let ids = forms.iter().map(|&(_, (id, _))| id);
    let mut implied = Runs::default();
    let mut rows = Vec::from_iter(ids.map(|id| row(description, id, texts, &mut conditions)));
    forms.sort_by_cached_key(|(_, (_, form))| order_for_symbols(model, form));
    for (position, (_, form)) in forms {
        for template in form.templates() {
            let left_out = form.implied(template);
            if left_out.is_empty() {
                builder.insert(position, form, template);
                continue;
            }
            builder.insert(rows.len(), form, template);
            rows.push(Row {
                implied: implied.add(left_out.iter().map(|it| (it.0, it.1.program()))),
                ..rows[position]
            });
        }
    }
    let mut steps = vec![Step(0)];
    let roots = (0..model.spaces.len())
        .map(|root| builder.lay_out(root, &mut steps).to_le_bytes())
        .collect();
    let (positions, edges, gated_names) = builder.states.pack();
    for reader in &mut builder.readers {
        reader.names = positions[reader.names as usize];
    }
    let steps = steps.into_iter().map(|mut step| {
        if let Action::Switch | Action::Name | Action::MaybeName = step.action() {
            step = step.with(positions[step.argument() as usize], step.otherwise());
        }
        step.0.to_le_bytes()
    });
    let classes = model.classes.values();
    Data {
        roots,
        steps: steps.collect(),
        edges,
        gated_names,
        readers: builder.readers,
        rows,
        conditions: conditions.rows,
        implied: implied.rows,
        called: classes.map(|it| builder.texts.add(&it.called)).collect(),
        text: builder.texts.text,
    }
}

/// The order in which forms are tried. It matters only for a symbol, which forms that take
/// different numbers all accept until its value is known. Wider operands come first, and names play
/// no part.
fn order_for_symbols(model: &Model, form: &Form) -> impl Ord + use<> {
    let classes = form.operands.iter().map(|it| model.class(it.class));
    let range = |it: &Class| (Reverse(it.width + it.scale), it.scale, it.signed, it.bias);
    let ranges = Vec::from_iter(classes.filter(|it| !it.is_named()).map(range));
    let bits = form.encoding.map(|it| (it.width, it.value));
    let constants = || model.expressions.reads(form.constraint).constants;
    (ranges, bits, bits.is_none().then(constants))
}

fn row(
    description: &Description,
    form: FormId,
    texts: &mut Texts,
    conditions: &mut Runs<(Program, Span)>,
) -> Row {
    let forms = description.form_tables();
    let rank = description.lines.ranks[form.index()];
    let checks = forms.fields(form).enumerate().filter(|(_, field)| {
        let is_named = matches!(field.kind, ClassKind::Registers | ClassKind::Enum);
        !is_named || field.coding == Coding::Fixed || field.span != Program::TRUE
    });
    let wheres = description.model.form(form).constraints.iter();
    let wheres = wheres.map(|&(place, program)| {
        let words = Vec::from_iter(description.sources.text(place).split_whitespace());
        (program.program(), texts.add(&words.join(" ")))
    });
    Row {
        form,
        rank,
        contested: rank != 0,
        checks: checks.fold(0, |mask, (operand, _)| mask | 1 << operand),
        conditions: conditions.add(wheres),
        implied: Span::default(),
    }
}

impl TrieBuilder<'_> {
    fn insert(&mut self, row: usize, form: &Form, syntax: &[Part]) {
        let mut keys = Vec::new();
        self.keys(form, syntax, false, &mut keys);
        keys.push(Key::new(Action::Accept, row as u32));
        let mut node = form.space.index();
        for key in keys {
            let (parent, fresh) = (node, self.nodes.len());
            node = *self.children.entry((parent, key)).or_insert(fresh);
            if node == fresh {
                self.nodes.push(TrieNode::default());
                self.nodes[parent].children.push((key, fresh));
            }
            self.nodes[node].weight += 1;
        }
    }

    /// With `inline`, an optional part's steps follow it, as they do in the laid-out trie.
    fn keys(&mut self, form: &Form, parts: &[Part], inline: bool, keys: &mut Vec<Key>) {
        for part in parts {
            match part {
                Part::Text(text) => {
                    let symbols = self.lexicon.symbols(text);
                    keys.extend(symbols.map(|it| Key::new(Action::Literal, it.into())));
                }
                Part::Operand(operand) | Part::Tie(operand) => {
                    let class = form.operands[usize::from(*operand)].class;
                    if self.model.class(class).has_sign {
                        // The template's `+` is the number's to read.
                        keys.pop();
                    }
                    let (action, reader) = self.reader(class);
                    let mut key = Key::new(action, reader);
                    (key.operand, key.tied) = (*operand, matches!(part, Part::Tie(_)));
                    keys.push(key);
                }
                Part::Optional { parts, .. } => {
                    let (mut inner, operands) = (Vec::new(), part.operands());
                    self.keys(form, parts, true, &mut inner);
                    let argument = 64 * inner.len() + operands.len();
                    let mut key = Key::new(Action::Optional, argument as u32);
                    let part = self.parts.insert_full(inner).0;
                    (key.operand, key.part) = (operands.start as u8, part as u32);
                    keys.push(key);
                    keys.extend(self.parts[part].iter().filter(|_| inline));
                }
            }
        }
    }

    fn reader(&mut self, id: ClassId) -> (Action, u32) {
        if let Some(reader) = self.class_readers[id.index()] {
            return reader;
        }
        let class = self.model.class(id);
        let names = match class.members {
            Some(members) => self.name_root(members),
            None if class.entries.is_empty() => 0,
            None => self.name_root(class.base.filter(|_| !class.is_glued).unwrap_or(id)),
        };
        let (model, mark) = (self.model, self.texts.add(&class.mark));
        let (joint, has_sign) = (self.texts.add(&class.joint), class.has_sign);
        let spelling = self.texts.add(&class.spelling);
        let float =
            |it: &Class| (it.kind == ClassKind::Float).then_some((it.exponent, it.fraction));
        let reads_alike = |reader: &Reader| {
            let other = model.class(reader.class);
            (reader.names, reader.mark, &other.called) == (names, mark, &class.called)
                && (reader.joint, reader.spelling, reader.has_sign) == (joint, spelling, has_sign)
                && (other.is_named(), float(other)) == (class.is_named(), float(class))
        };
        let known = self.readers.iter().position(reads_alike);
        let index = known.unwrap_or_else(|| {
            self.readers.push(Reader {
                class: class.members.unwrap_or(id),
                names,
                mark,
                joint,
                spelling,
                has_sign,
            });
            self.readers.len() - 1
        });
        let reader = match class.kind {
            _ if class.is_named() && class.value_named("").is_some() => (Action::MaybeName, names),
            _ if class.is_named() => (Action::Name, names),
            ClassKind::Float => (Action::Float, index as u32),
            _ => (Action::Number, index as u32),
        };
        *self.class_readers[id.index()].insert(reader)
    }

    fn name_root(&mut self, id: ClassId) -> u32 {
        if let Some(&root) = self.name_roots.get(&id) {
            return root;
        }
        let (class, mut names) = (self.model.class(id), Vec::new());
        for entry in &*class.entries {
            let register = (class.kind == ClassKind::Registers)
                .then(|| &self.model.registers[usize::from(entry.value)]);
            for text in register.iter().flat_map(|it| &it.also).chain([&entry.text]) {
                let mut symbols: Vec<_> = self.lexicon.symbols(text).collect();
                symbols.resize(symbols.len().max(1), EMPTY);
                names.push((symbols, (entry.value, entry.needs)));
            }
        }
        names.sort_by(|a, b| a.0.cmp(&b.0));
        for index in 1..names.len() {
            let (before, after) = names.split_at_mut(index);
            let (before, name) = (&before[index - 1].0, &mut after[0].0);
            if before.starts_with(name) {
                name.resize(before.len() + 1, ANOTHER);
            }
        }
        let root = self.name_state(&names, 0);
        self.name_roots.insert(id, root);
        root
    }

    /// The state from which sorted `names` go on after `depth` symbols that they share.
    fn name_state(&mut self, names: &[(Vec<Symbol>, (u16, Condition))], depth: usize) -> u32 {
        let state = self.states.add();
        for alike in names.chunk_by(|a, b| a.0[depth] == b.0[depth]) {
            let (ended, longer) = alike.split_at(usize::from(alike[0].0.len() == depth + 1));
            let next = match longer {
                [] => 0,
                _ => self.name_state(longer, depth + 1),
            };
            let edge = PendingEdge::Name(ended.first().map(|name| name.1), next);
            self.states.0[state as usize].push((alike[0].0[depth], edge));
        }
        state
    }

    /// Appends the steps of the trie at `root`, and gives the position of the first, or 0.
    fn lay_out(&mut self, root: usize, steps: &mut Vec<Step>) -> u32 {
        if self.nodes[root].children.is_empty() {
            return 0;
        }
        let first = steps.len() as u32;
        // A node, its first child that is left, and the step, or the state and symbol, that lead
        // there.
        let mut open = vec![(root, 0, None)];
        while let Some((mut node, mut child, from)) = open.pop() {
            match (from, steps.len() as u32) {
                (Some((state, Some(symbol))), here) => {
                    self.states.0[state as usize].push((symbol, PendingEdge::Step(here)));
                }
                (Some((step, None)), here) => {
                    let step = &mut steps[step as usize];
                    *step = step.with(step.argument(), here);
                }
                (None, _) => {}
            }
            loop {
                if child == 0 {
                    let mut children = std::mem::take(&mut self.nodes[node].children);
                    children.sort_by_key(|&(key, child)| {
                        (key.action, Reverse(self.nodes[child].weight))
                    });
                    self.nodes[node].children = children;
                }
                let (rest, here) = (&self.nodes[node].children[child..], steps.len() as u32);
                let literals = rest.iter().take_while(|it| it.0.action == Action::Literal);
                let taken = literals.count().max(1);
                if taken < rest.len() {
                    open.push((node, child + taken, Some((here, None))));
                }
                if taken > 1 {
                    let state = self.states.add();
                    steps.push(Key::new(Action::Switch, state).step());
                    let literals = rest[..taken].iter().rev();
                    open.extend(literals.map(|&(key, next)| {
                        (next, 0, Some((state, Some(key.argument as Symbol))))
                    }));
                    break;
                }
                let (key, next) = rest[0];
                steps.push(key.step());
                match key.action {
                    Action::Accept => break,
                    Action::Optional => {
                        steps.extend(self.parts[key.part as usize].iter().map(|key| key.step()))
                    }
                    _ => {}
                }
                (node, child) = (next, 0);
            }
        }
        first
    }
}
