//! Obeys or refuses the attributes that the reader leaves to kernels. The denormal mode is LLVM's
//! own; all others are for the container to judge.

use crate::container::{Container, Refusal};
use isagen_backend::error::{At, Fault, Result};
use isagen_backend::ir::{Cast, Function, Global, Inst, Op, Setting, TypeId};

/// The keys of the denormal mode: for all types, and for singles. The second wins for singles.
const MODES: [&[u8]; 2] = [b"denormal-fp-math", b"denormal-fp-math-f32"];

/// Gives each attribute of `global` to `obey`, and refuses those for which `obey` gives false.
pub fn each(
    global: &Global,
    mut obey: impl FnMut(&[u8], &[u8]) -> std::result::Result<bool, Refusal>,
) -> Result<()> {
    for Setting { key, value, at } in &global.attributes().for_extension {
        let name = key.escape_ascii();
        if !obey(key, value).map_err(|why| Fault::new(*at, format!("`{name}`: {why}")))? {
            let on = global.name.escape_ascii();
            return Err(Fault::unsupported(*at, format!("`{name}` on `@{on}`")));
        }
    }
    Ok(())
}

/// Whether a denormal mode flushes. A mode such as `ieee,ieee` names the treatment of results, and
/// then of operands.
fn flushes(Setting { key, value, at }: &Setting) -> Result<bool> {
    let all = |modes: &[&[u8]]| value.split(|&it| it == b',').all(|it| modes.contains(&it));
    // `dynamic` leaves the choice to the machine.
    if all(&[b"ieee", b"dynamic", b""]) {
        return Ok(false);
    } else if all(&[b"preserve-sign"]) {
        return Ok(true);
    }
    let (key, value) = (key.escape_ascii(), value.escape_ascii());
    Err(Fault::unsupported(
        *at,
        format!("`\"{key}\"=\"{value}\"` in a kernel"),
    ))
}

/// The type of the values that an instruction computes on; `None` if it only moves them.
fn computes_on(function: &Function, inst: &Inst) -> Option<TypeId> {
    let operand = match inst.op {
        Op::Binary(_) | Op::Compare(_) | Op::Cast(Cast::Float) => 0,
        Op::Call(_) | Op::Update(..) => 1,
        _ => return None,
    };
    let operand = function.operands_of(inst).get(operand)?;
    Some(function.ty(*operand))
}

/// Obeys the attributes of the kernel that `container` has open, and says whether the kernel
/// flushes subnormal singles.
pub fn kernel(global: &Global, function: &Function, container: &mut dyn Container) -> Result<bool> {
    each(global, |key, value| {
        Ok(MODES.contains(&key) || container.kernel_attribute(key, value)?)
    })?;
    let [all, singles] = MODES.map(|key| {
        let mut settings = global.attributes().for_extension.iter();
        settings.rfind(|it| *it.key == *key)
    });
    let all_flush = all.map_or(Ok(false), flushes)?;
    let singles_flush = singles.map_or(Ok(all_flush), flushes)?;
    if !all_flush && !singles_flush {
        return Ok(false);
    }
    for inst in &function.insts {
        // Only singles can flush. Arithmetic on `bfloat` is done in singles, whose range it has.
        let ty = match computes_on(function, inst) {
            Some(TypeId::F64) if all_flush => "double",
            Some(TypeId::F16) if all_flush => "half",
            Some(TypeId::BF16) if all_flush || !matches!(inst.op, Op::Cast(_)) => "bfloat",
            _ => continue,
        };
        let what = format!("arithmetic on `{ty}` in a kernel with this denormal mode");
        return Err(Fault::unsupported(inst.at as usize, what));
    }
    if singles_flush {
        container.flush_subnormals().at(global.at)?;
    }
    Ok(singles_flush)
}
