//! Whether the allocator and the layout can take the code of each rule.

use super::Flaw;
use crate::mir::code::{BankId, Physical};
use crate::target::Target;
use isagen_runtime::tables::select::{Action, Argument, Production, Source, Step};
use isagen_runtime::{Flow, FormId, Inst, Register, set_bits};

/// A message and a hint.
type Result = std::result::Result<(), (String, &'static str)>;

/// Adds a flaw for each rule of the target's profile that the back end cannot use.
pub fn check(target: &Target, flaws: &mut Vec<Flaw>) {
    for production in target.operators.selector().productions() {
        if let Err((message, hint)) = check_production(target, production) {
            flaws.push(Flaw::new(production.rule.into(), message, hint));
        }
    }
}

fn check_production(target: &Target, production: &Production) -> Result {
    let tables = target.isa.target().select_tables();
    let steps = production.steps.of(tables.steps);
    let arguments = |step: &Step| step.arguments.of(tables.arguments);
    for (index, step) in steps
        .iter()
        .enumerate()
        .filter(|it| it.1.action == Action::Emit)
    {
        let later = steps[index + 1..].iter().flat_map(arguments);
        let later = later.chain(production.results.of(tables.arguments));
        let later = Vec::from_iter(later.filter(|it| is_slot(it)).map(|it| it.value));
        let inst = instruction(FormId(step.number as u16), arguments(step));
        check_operands(target, &inst, arguments(step), &later)?;
        if target.abi.calls {
            let gives_value = production.results.1 > 0;
            check_flow(target, &inst, gives_value, index + 1 == steps.len())?;
        }
    }
    Ok(())
}

fn is_slot(argument: &Argument) -> bool {
    matches!(argument.source, Source::Slot | Source::TiedSlot)
}

/// An instruction of a rule, in which all but numbers and named registers are symbols.
fn instruction(form: FormId, arguments: &[Argument]) -> Inst {
    let mut inst = Inst::new(form, &Vec::from_iter(arguments.iter().map(|it| it.value)));
    for (index, argument) in arguments.iter().enumerate() {
        inst.symbolic |=
            u32::from(!matches!(argument.source, Source::Number | Source::Omitted)) << index;
    }
    inst
}

/// Checks that each register operand of `inst` can be given a register. `later` has the slots that
/// the rule reads after it.
fn check_operands(target: &Target, inst: &Inst, arguments: &[Argument], later: &[i64]) -> Result {
    let (facts, registers) = (target.facts(inst), &target.registers);
    let form = target.info.form_name(inst.form);
    for index in set_bits(facts.registers & inst.symbolic) {
        let (own, argument) = (facts.operands[index], &arguments[index]);
        let name = target
            .info
            .operand_names(target.forms, inst.form)
            .nth(index)
            .unwrap_or("");
        let has_room = |bank: &BankId| {
            let (masks, excluded) = (&registers.bank(*bank).masks, registers.excluded(own.subset));
            masks
                .iter()
                .any(|it| !excluded.iter().any(|other| it.overlaps(*other)))
        };
        // A leaf may be a register that is never allocated, such as the stack pointer.
        let bank = match own.bank.filter(has_room) {
            Some(bank) => bank,
            None if argument.source == Source::Slot && own.bank.is_none() => continue,
            None => {
                let message =
                    format!("no register that may be allocated can be `{name}` of `{form}`");
                return Err((
                    message,
                    "add one to `allocate` in the `frame` record, or name one",
                ));
            }
        };
        let is_copied = match argument.source {
            Source::TiedSlot => later.contains(&argument.value),
            Source::TiedNumber => true,
            _ => argument.source == Source::Slot && facts.constraints.distinct >> index & 1 == 1,
        };
        if is_copied && target.banks.widest_type(bank).is_none() {
            let message =
                format!("`{name}` of `{form}` needs a copy, in a class that is no type's home");
            return Err((
                message,
                "make the copy with an instruction, or compute the value twice",
            ));
        }
    }
    Ok(())
}

/// Checks that `inst` leaves control and the frame's registers to the back end.
fn check_flow(target: &Target, inst: &Inst, gives_value: bool, is_last: bool) -> Result {
    let (facts, form) = (target.facts(inst), target.info.form_name(inst.form));
    if facts.flow != Flow::Next && (gives_value || !is_last) {
        let message =
            format!("`{form}` changes the flow of control in the middle of the rule's code");
        let hint = "only the last instruction for a jump, a branch, a call or a return may; call a \
            library function as `\"name\"(a, b)`";
        return Err((message, hint));
    }
    let named = set_bits(facts.registers & facts.writes & !inst.symbolic);
    let named = named.flat_map(|it| target.info.units(Register(inst.values[it] as Physical)));
    let mut written = named.chain(facts.implicit_writes.iter().copied());
    let abi = target.abi;
    let unit = written.find(|unit| match facts.flow {
        Flow::Next => {
            gives_value && [abi.stack_pointer, abi.frame_pointer, abi.link].contains(unit)
        }
        // Jumps and calls are also put in after allocation, or from a template.
        Flow::Call => target.registers.preserved.iter().any(|it| it.0 == unit.0),
        _ => target.registers.get(unit.0).free && ![abi.tail, abi.frame_pointer].contains(unit),
    });
    unit.map_or(Ok(()), |unit| {
        let message = format!(
            "`{form}` writes `{}`, which has to keep its value",
            target.name(unit.0)
        );
        Err((
            message,
            "use the `scratch` register, or an output that the allocator picks",
        ))
    })
}
