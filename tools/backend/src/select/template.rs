//! Selects, once for a target, the single instructions that later stages put in by themselves.

use super::{CachedSelector, Emitter};
use crate::mir::code::{Code, Role};
use crate::mir::graph::{Id, Node, Op, Ty};
use crate::mir::symbols::Symbols;
use crate::target::{Target, Template};

/// The code of the last of `nodes`; `None` if no rule covers it.
pub fn alone(target: &Target, nodes: &[Node]) -> Option<Code> {
    let (mut code, mut symbols) = (Code::default(), Symbols::default());
    let out = &mut Emitter::new(target, &mut code, &mut symbols);
    let mut selector = CachedSelector::new(target.operators.selector().clone());
    selector.select_all(nodes, out).ok()?;
    Some(code)
}

/// The one instruction that `op` selects for a label.
fn template(target: &Target, op: Op) -> Result<Template, String> {
    let nodes = [
        Node::new(Op::Label, Ty::Symbol, &[]),
        Node::new(op, Ty::Void, &[Id(0)]),
    ];
    let mut code = alone(target, &nodes);
    // A template needs no `Reserve`: a call clobbers every register that is not preserved anyway,
    // and `check` refuses a jump that writes an allocatable one.
    (code.iter_mut()).for_each(|code| code.insts.retain(|it| it.role != Role::Reserve));
    let code = code.filter(|it| it.insts.len() == 1 && it.virtuals.is_empty());
    let code =
        code.ok_or_else(|| format!("`{}` must select one instruction", Op::NAMES[op as usize]))?;
    Ok(Template::of(&code, &code.insts[0]))
}

/// `target` with its templates for jumps and calls.
pub fn with_templates(mut target: Target) -> Result<Target, String> {
    target.jump = template(&target, Op::Jump)?;
    if target.abi.calls {
        target.call = template(&target, Op::Call)?;
    }
    if target.abi.jump_reach > 0 {
        target.far_jump = Some(template(&target, Op::JumpFar)?);
    }
    Ok(target)
}
