//! Builds instructions, groups, their statements and their templates.

use isagen_runtime::tables::form::Access;

use super::items::{Children, Docs};
use super::tree::{
    Call, Example, Member, MemberKind, Name, Piece, Placeholder, Statement, StatementKind,
    Template, Value,
};
use super::{Builder, Pair, Rule};

impl Builder<'_> {
    /// A member for each name of the definition `pair`, or one with no name.
    pub(super) fn members(&mut self, pair: Pair<'_>, doc: &str) -> Vec<Member> {
        let children = pair.clone().into_inner();
        let count = children
            .filter(|it| it.as_rule() == Rule::name)
            .count()
            .max(1);
        let mut members = vec![self.member(pair.clone(), doc, (0, count))];
        let examples = self.definitions.examples.len();
        members.extend((1..count).map(|index| self.member(pair.clone(), doc, (index, count))));
        self.definitions.examples.truncate(examples);
        members
    }

    fn member(&mut self, pair: Pair<'_>, doc: &str, twin: (usize, usize)) -> Member {
        let kind = match pair.as_rule() {
            Rule::inst => MemberKind::Inst,
            Rule::alias => MemberKind::Alias,
            Rule::space => MemberKind::Space,
            _ => MemberKind::Group,
        };
        let mut member = Member {
            doc: doc.to_owned(),
            kind,
            name: Name::default(),
            twin,
            statements: Vec::new(),
            members: Vec::new(),
        };
        let mut names = 0..;
        for child in pair.into_inner() {
            match child.as_rule() {
                Rule::name if names.next() == Some(twin.0) => member.name = self.name(&child),
                Rule::name => {}
                Rule::body => {
                    let holds_members = matches!(kind, MemberKind::Group | MemberKind::Space);
                    member.statements =
                        self.body(child, holds_members.then_some(&mut member.members));
                }
                _ => member.name.place = self.place(&child),
            }
        }
        member
    }

    /// The statements of a `body`. The members in the body go to `members`, and are errors if that
    /// is `None`.
    pub(super) fn body(
        &mut self,
        pair: Pair<'_>,
        mut members: Option<&mut Vec<Member>>,
    ) -> Vec<Statement> {
        let (mut statements, mut docs) = (Vec::new(), Docs::default());
        let opening = self.between(pair.as_span().start(), pair.as_span().start() + 1);
        for child in pair.into_inner() {
            let Some(doc) = docs.before(&child) else {
                continue;
            };
            let place = self.place(&child);
            match child.as_rule() {
                Rule::open_brace | Rule::close_brace => {}
                Rule::unclosed => {
                    let error = self.report.error(opening, "this `{` is never closed");
                    error.hint("add a `}` where its contents end");
                }
                Rule::broken => self.broken(&child, Rule::one_statement),
                Rule::example => self.example(child),
                Rule::inst | Rule::alias | Rule::group | Rule::space => {
                    let own = self.members(child, &doc);
                    match &mut members {
                        Some(members) => members.extend(own),
                        None => {
                            self.report
                                .error(own[0].name.place, "only a group or a space has members")
                                .hint("is a `}` missing before this?");
                        }
                    }
                }
                _ => statements.extend(self.statement(child).map(|kind| Statement { kind, place })),
            }
        }
        statements
    }

    fn statement(&mut self, pair: Pair<'_>) -> Option<StatementKind> {
        let rule = pair.as_rule();
        let mut children = Children::of(pair);
        Some(match rule {
            Rule::binding => {
                StatementKind::Binding(self.name(&children.next()?), self.value(children.next()?))
            }
            Rule::form => {
                let name = self.name(&children.next()?);
                StatementKind::Form(name, self.body(children.next()?, None))
            }
            Rule::syntax => StatementKind::Syntax(self.template(children.next()?)),
            Rule::respelling => StatementKind::Also(self.template(children.next()?)),
            Rule::picture => StatementKind::Picture(self.name(&children.next()?)),
            Rule::fixed => StatementKind::Fixed(
                self.positions(children.next()?),
                self.expr(children.next()?),
            ),
            Rule::ignored => StatementKind::Ignored(
                self.positions(children.next()?),
                children.next().map(|value| self.expr(value)),
            ),
            Rule::placement => StatementKind::Placement(
                self.path(children.next()?),
                self.positions(children.next()?),
            ),
            Rule::needs => StatementKind::Needs(self.expr(children.next()?)),
            Rule::constraint => StatementKind::Constraint(self.expr(children.next()?)),
            Rule::does => StatementKind::Does(self.steps(children).pop()?),
            Rule::means => {
                let calls = std::iter::from_fn(|| {
                    children.take_if(Rule::call).and_then(|it| self.call(it))
                });
                StatementKind::Means(calls.collect(), children.next().map(|test| self.expr(test)))
            }
            _ => {
                let word = self.name(&children.next()?);
                StatementKind::Words(word, children.map(|word| self.word(word)).collect())
            }
        })
    }

    fn call(&mut self, pair: Pair<'_>) -> Option<Call> {
        let (place, mut children) = (self.place(&pair), Children::of(pair));
        let target = self.path(children.next()?);
        let arguments = children.filter_map(|argument| {
            let mut parts = Children::of(argument);
            let label = parts.take_if(Rule::label).map(|label| self.name(&label));
            Some((label, self.expr(parts.next()?)))
        });
        Some(Call {
            target,
            arguments: arguments.collect(),
            place,
        })
    }

    pub(super) fn example(&mut self, pair: Pair<'_>) {
        let mut strings = Children::of(pair).map(|string| self.string(string));
        if let (Some(line), Some(bytes), cpu) = (strings.next(), strings.next(), strings.next()) {
            self.definitions.examples.push(Example { line, bytes, cpu });
        }
    }

    fn value(&mut self, pair: Pair<'_>) -> Value {
        match pair.as_rule() {
            Rule::template => Value::Template(self.template(pair)),
            Rule::positions => Value::Positions(self.positions(pair)),
            Rule::each => {
                let place = self.place(&pair);
                Value::Each(Children::of(pair).map(|it| self.value(it)).collect(), place)
            }
            _ => Value::Expr(self.expr(pair)),
        }
    }

    pub(super) fn template(&mut self, pair: Pair<'_>) -> Template {
        Template {
            place: self.place(&pair),
            pieces: self.pieces(pair),
        }
    }

    fn pieces(&mut self, pair: Pair<'_>) -> Vec<Piece> {
        Children::of(pair)
            .filter_map(|piece| self.piece(piece))
            .collect()
    }

    fn piece(&mut self, pair: Pair<'_>) -> Option<Piece> {
        Some(match pair.as_rule() {
            Rule::text => {
                let place = self.between(pair.as_span().start(), pair.as_span().end());
                Piece::Text(Name::new(pair.as_str(), place))
            }
            Rule::escape => Piece::Text(Name::new(&pair.as_str()[1..], self.place(&pair))),
            Rule::variable => Piece::Variable(self.names(pair).pop()?),
            Rule::optional => Piece::Optional {
                hidden: pair.as_str().starts_with("{!"),
                pieces: self.pieces(pair),
            },
            Rule::placeholder => return self.placeholder(pair),
            _ => return None,
        })
    }

    fn placeholder(&mut self, pair: Pair<'_>) -> Option<Piece> {
        let mut operand = Placeholder::default();
        for child in Children::of(pair) {
            match child.as_rule() {
                Rule::constant => return self.exprs(child).pop().map(Piece::Constant),
                Rule::access => {
                    operand.access = Some(match child.as_str() {
                        "out" => Access::Out,
                        "inout" => Access::InOut,
                        _ => Access::In,
                    });
                }
                Rule::name => operand.name = self.name(&child),
                Rule::class_use => {
                    let mut parts = Children::of(child);
                    operand.class = self.path(parts.next()?);
                    operand.arguments = parts.map(|argument| self.value(argument)).collect();
                }
                Rule::span => operand.span = self.exprs(child).pop(),
                Rule::default => operand.default = self.exprs(child).pop(),
                _ => operand.positions = Some(self.positions(child)),
            }
        }
        Some(match operand.class.names.is_empty() {
            true => Piece::Again(operand.name),
            false => Piece::Operand(Box::new(operand)),
        })
    }
}
