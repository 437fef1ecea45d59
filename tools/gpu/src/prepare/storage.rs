//! Has the container give storage to variables, parameters and shared memory.

use super::{Entry, attributes};
use crate::container::Container;
use crate::vocabulary::{Space, Vocabulary};
use isagen_backend::error::{Fault, Result};
use isagen_backend::ir::{
    Constant, Function, Global, GlobalId, GlobalKind, Linkage, Module, TypeId,
};

const MOST_BYTES: u64 = 1 << 30;
/// The alignment of shared memory whose size the launch gives.
const SIZED_AT_LAUNCH: u32 = 16;

/// Where a global is stored.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Storage {
    /// It is a function, or is defined elsewhere.
    #[default]
    Nowhere,
    /// The operand of `variable`.
    Global(u32),
    /// An offset in the shared memory of the current kernel.
    Shared(u32),
}

fn size_and_align(module: &Module, global: &Global, ty: TypeId) -> Result<(u32, u32)> {
    let layout = module.types.layout(ty);
    if layout.size > MOST_BYTES {
        return Err(Fault::unsupported(global.at, "variables of over 1 GiB"));
    }
    Ok((
        layout.size.max(1) as u32,
        global.align.max(layout.align) as u32,
    ))
}

/// Writes a constant at `offset`, but for zeros at the end. `None` if it holds an address.
fn flatten(
    module: &Module,
    value: &Constant,
    (ty, offset): (TypeId, u64),
    bytes: &mut Vec<u8>,
) -> Option<()> {
    let bits = module.types.bits(ty);

    let own: Vec<u8> = match value {
        Constant::Zero | Constant::Undefined | Constant::Int(0) => return Some(()),
        Constant::Aggregate(members) => {
            let mut members = members.iter().zip(module.types.members(ty));
            return members.try_for_each(|(member, (ty, at))| {
                flatten(module, member, (ty, offset + at), bytes)
            });
        }
        Constant::Bytes(bytes) => bytes.to_vec(),
        _ => value.bytes(bits)?.collect(),
    };
    bytes.resize(offset as usize, 0);
    bytes.extend(own);
    Some(())
}

/// Refuses an alias of one of `kernels` or of a variable, since the container would lack its name.
pub fn refuse_aliases(module: &Module, kernels: &[GlobalId]) -> Result<()> {
    let is_kept = |id: GlobalId| {
        kernels.contains(&id)
            || matches!(
                module.globals[id as usize].kind,
                GlobalKind::Variable { .. }
            )
    };
    for global in &module.globals {
        if let GlobalKind::Alias(_, address) = &global.kind
            && module.base_of(address).is_some_and(is_kept)
        {
            return Err(Fault::unsupported(
                global.at,
                "an alias of a kernel or of its variables",
            ));
        }
    }
    Ok(())
}

/// Adds the variables in global memory to the container, and gives the storage of every global.
pub fn variables(
    module: &Module,
    vocabulary: &Vocabulary,
    container: &mut dyn Container,
) -> Result<Vec<Storage>> {
    let place = |global: &Global| {
        let GlobalKind::Variable {
            ty,
            value: Some(value),
            ..
        } = &global.kind
        else {
            return Ok(Storage::Nowhere);
        };
        let refuse = |what| Err(Fault::unsupported(global.at, what));
        match vocabulary.numbered(global.space) {
            _ if global.thread_local.is_some() => {
                return refuse("`thread_local` in a module of kernels");
            }
            Space::Local => return refuse("a global variable in local memory"),
            Space::Shared if *value != Constant::Undefined => {
                return refuse("an initial value in shared memory");
            }
            Space::Shared => {
                return attributes::each(global, |_, _| Ok(false)).map(|()| Storage::Nowhere);
            }
            _ if global.name.ends_with(b".used") && global.linkage == Linkage::Appending => {
                return Ok(Storage::Nowhere);
            }
            _ => {}
        }
        let ((size, align), mut bytes) = (size_and_align(module, global, *ty)?, Vec::new());
        flatten(module, value, (*ty, 0), &mut bytes)
            .ok_or_else(|| Fault::unsupported(global.at, "an address in a variable of a kernel"))?;
        let slot = container.variable(&global.name, size.into(), align, &bytes);
        let slot = slot.map_err(|why| Fault::new(global.at, why))?;
        attributes::each(global, |key, value| {
            container.variable_attribute(&global.name, key, value)
        })?;
        Ok(Storage::Global(slot))
    };
    module.globals.iter().map(place).collect()
}

fn named(constant: &Constant, globals: &mut Vec<GlobalId>) {
    match constant {
        Constant::Address(global, _) => globals.push(*global),
        Constant::Aggregate(members) => members.iter().for_each(|it| named(it, globals)),
        Constant::Binary(_, operands) => operands.iter().for_each(|it| named(it, globals)),
        Constant::Cast(.., inner) => named(inner, globals),
        _ => {}
    }
}

/// Gives the open kernel its parameters and the shared memory that it uses.
pub fn kernel(
    module: &Module,
    function: &Function,
    vocabulary: &Vocabulary,
    container: &mut dyn Container,
    entry: &mut Entry,
) -> Result<()> {
    let own = &module.globals[function.global as usize];
    entry.parameters.clear();
    for (passing, value) in function.params.iter().zip(0..) {
        let space = vocabulary.typed(&module.types, function.ty(value));
        if space != Space::Any && (space != Space::Global || passing.by_value.is_some()) {
            let what = "a parameter in an address space, but for a pointer into global memory";
            return Err(Fault::unsupported(own.at, what));
        }
        let layout = module
            .types
            .layout(passing.by_value.unwrap_or(function.ty(value)));
        let stated = passing.by_value.map_or(0, |_| passing.align);
        let size = layout.size.try_into().unwrap_or(u32::MAX);
        let at = container.parameter(size, stated.max(layout.align as u32));
        entry
            .parameters
            .push(at.map_err(|why| Fault::new(own.at, why))?);
    }

    let mut used = Vec::new();
    function
        .values
        .iter()
        .filter_map(|it| it.constant.as_ref())
        .for_each(|it| named(it, &mut used));
    used.retain(|&id| vocabulary.numbered(module.globals[id as usize].space) == Space::Shared);
    let defined = |id: GlobalId| match module.globals[id as usize].kind {
        GlobalKind::Variable {
            ty, value: Some(_), ..
        } => Some(ty),
        _ => None,
    };
    used.sort_unstable_by_key(|&id| (defined(id).is_none(), id));
    used.dedup();
    entry.storage.resize(module.globals.len(), Storage::Nowhere);
    // The arrays that are only declared all start where the others end.
    let (mut end, declared) = (None, used.iter().filter(|&&id| defined(id).is_none()));
    let align = declared.fold(SIZED_AT_LAUNCH, |align, &id| {
        align.max(module.globals[id as usize].align as u32)
    });
    for id in used {
        let global = &module.globals[id as usize];
        let offset = match (defined(id), end) {
            (Some(ty), _) => size_and_align(module, global, ty)
                .map(|(size, align)| container.shared(size, align))?,
            (None, Some(end)) => Ok(end),
            (None, None) => container.shared(0, align).inspect(|&at| end = Some(at)),
        };
        entry.storage[id as usize] =
            Storage::Shared(offset.map_err(|why| Fault::new(global.at, why))?);
    }
    Ok(())
}
