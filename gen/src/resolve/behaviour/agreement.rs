//! Gives a form the facts that follow from its behaviour, and refuses stated ones that disagree.

use isagen_runtime::tables::form::{Access, ClassKind};
use isagen_runtime::{AttributeId, FormId, Register};

use crate::model::behaviour::Facts;
use crate::model::expression::ExprId;
use crate::resolve::Resolver;
use crate::resolve::frames::Frames;
use crate::syntax::source::Place;

const FOLLOWS: &str = "remove it, since it follows from `does`";

impl Resolver<'_> {
    /// Holds the form `id` against the `facts` of its behaviour, which is written at `does`.
    /// Their flow is in the model's own pool.
    pub(super) fn agree(&mut self, id: FormId, scope: &Frames<'_>, facts: &Facts, does: Place) {
        self.agree_on_operands(id, facts, does);

        let form = &mut self.model.forms[id.index()];
        let lists = [
            ("reads", &mut form.reads, &facts.reads.implicit),
            ("writes", &mut form.writes, &facts.writes.implicit),
        ];
        for (word, stated, derived) in lists {
            let unused = stated.iter().filter(|it| !derived.contains(it));
            for &Register(register) in unused.filter(|_| !facts.reaches_outside) {
                let name = &self.model.registers[usize::from(register)].name;
                self.report
                    .error(
                        does,
                        format!("`{word} {name}` is stated, but this never {word} that register"),
                    )
                    .hint(format!(
                        "remove `{word} {name}`, since it follows from `does`"
                    ));
            }
            stated.extend(derived);
            stated.sort_unstable();
            stated.dedup();
        }
        if facts.reaches_outside {
            form.attributes[AttributeId::EFFECTS.index()] = ExprId::TRUE;
        }

        let model = &mut *self.model;
        let flow = facts.flow;
        let memory = model.expressions.number(facts.memory);
        for (name, attribute, derived) in [
            ("flow", AttributeId::FLOW, flow),
            ("memory", AttributeId::MEMORY, memory),
        ] {
            let own = &mut model.forms[id.index()].attributes[attribute.index()];
            let may_add =
                facts.reaches_outside || facts.queries && attribute == AttributeId::MEMORY;
            match scope.binding(name, 0) {
                None => *own = derived,
                Some(_) if *own == derived => {}
                Some(_) if may_add && model.expressions.literal(derived) == Some(0) => {}
                Some((stated, _)) => {
                    let values = &model.attributes[attribute.index()].values;
                    let value = model
                        .expressions
                        .literal(derived)
                        .map(|it| &values[it as usize]);
                    let label = value.map_or("this gives another".to_owned(), |it| {
                        format!("this gives `{it}`")
                    });
                    self.report
                        .error(
                            stated.place(),
                            format!("this `{name}` disagrees with `does`"),
                        )
                        .label(does, label)
                        .hint(FOLLOWS);
                }
            }
        }
    }

    fn agree_on_operands(&mut self, id: FormId, facts: &Facts, does: Place) {
        let operands = self.model.forms[id.index()].operands.iter_mut().enumerate();
        for (index, operand) in operands {
            if self.model.classes[operand.class.index()].kind != ClassKind::Registers {
                continue;
            }
            let [is_read, is_written, is_partial] = [
                facts.reads.operands,
                facts.writes.operands,
                facts.partly_written,
            ]
            .map(|it| it >> index & 1 == 1);
            let problem = match operand.access {
                Access::In if is_written => {
                    operand.access = if is_read || is_partial {
                        Access::InOut
                    } else {
                        Access::Out
                    };
                    continue;
                }
                Access::In => continue,
                Access::Out if is_read => "is `out`, but `does` reads it",
                _ if facts.reaches_outside => continue,
                _ if !is_written => "is an output, but `does` never writes it",
                Access::InOut if !is_read && !is_partial => "is `inout`, but `does` never reads it",
                _ => continue,
            };
            self.report
                .error(operand.place, format!("`{}` {problem}", operand.name))
                .label(does, "the behaviour")
                .hint("mend one of the two; an operand with no mark gets it from `does`");
        }
    }
}
