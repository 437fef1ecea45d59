//! Has the container give storage to variables, parameters and shared memory.

use super::attributes;
use crate::container::Container;
use crate::vocabulary::{Space, Vocabulary};
use isagen_backend::error::{At, Fault, Result};
use isagen_backend::ir::{
    Constant, Function, Global, GlobalId, GlobalKind, Linkage, Module, Passing, TypeId,
};

const MOST_BYTES: u64 = 1 << 30;
/// The alignment of shared memory whose size the launch gives.
const SIZED_AT_LAUNCH: u32 = 16;

/// Where a global is stored.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Storage {
    /// The global is a function, or is defined elsewhere.
    #[default]
    Nowhere,
    /// In global memory. The number is the operand of the operator `variable`.
    Global(u32),
    /// At this offset in the shared memory of the current kernel.
    Shared(u32),
}

fn size_and_align(module: &Module, global: &Global, ty: TypeId) -> Result<(u32, u32)> {
    let layout = module.types.layout(ty);
    if layout.size > MOST_BYTES {
        return Err(Fault::unsupported(global.at, "variables of over 1 GiB"));
    }
    let align = global.align.max(layout.align);
    Ok((layout.size.max(1) as u32, align as u32))
}

/// The bytes of a constant, but for zeros at the end. `None` if the constant holds an address.
fn flatten(module: &Module, value: &Constant, ty: TypeId) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let written = value.try_for_each_leaf(&module.types, (ty, 0), &mut |leaf, ty, offset| {
        if !leaf.is_zero() {
            bytes.resize(offset as usize, 0);
            leaf.append_bytes(module.types.bits(ty), &mut bytes)
                .ok_or(())?;
        }
        Ok::<_, ()>(())
    });
    written.ok().map(|()| bytes)
}

/// Refuses an alias of one of `kernels` or of a variable, since the container would lack its name.
pub fn refuse_aliases(module: &Module, kernels: &[GlobalId]) -> Result<()> {
    let is_variable = |id| matches!(module.global(id).kind, GlobalKind::Variable { .. });
    let is_kept = |id| kernels.contains(&id) || is_variable(id);
    for global in &module.globals {
        if let GlobalKind::Alias(_, address) = &global.kind
            && module.base_of(address).is_some_and(is_kept)
        {
            let what = "an alias of a kernel or of its variables";
            return Err(Fault::unsupported(global.at, what));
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
        let Some((ty, value)) = global.initializer() else {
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
        let (size, align) = size_and_align(module, global, ty)?;
        let Some(bytes) = flatten(module, value, ty) else {
            return refuse("an address in a variable of a kernel");
        };
        let slot = container.variable(&global.name, size.into(), align, &bytes);
        let slot = slot.at(global.at)?;
        attributes::each(global, |key, value| {
            container.variable_attribute(&global.name, key, value)
        })?;
        Ok(Storage::Global(slot))
    };
    module.globals.iter().map(place).collect()
}

/// Adds the globals whose addresses `constant` holds to `globals`.
fn named(constant: &Constant, globals: &mut Vec<GlobalId>) {
    match constant {
        Constant::Address(global, _) => globals.push(*global),
        Constant::Aggregate(members) => members.iter().for_each(|it| named(it, globals)),
        Constant::Binary(_, operands) => operands.iter().for_each(|it| named(it, globals)),
        Constant::Cast(.., inner) => named(inner, globals),
        _ => {}
    }
}

/// Gives the open kernel its parameters, and returns their addresses.
pub fn parameters(
    module: &Module,
    function: &Function,
    vocabulary: &Vocabulary,
    container: &mut dyn Container,
) -> Result<Vec<u32>> {
    let at = module.global(function.global).at;
    let place = |(passing, value): (&Passing, u32)| {
        let ty = function.ty(value);
        let space = vocabulary.typed(&module.types, ty);
        if space != Space::Any && (space != Space::Global || passing.by_value.is_some()) {
            let what = "a parameter in an address space, but for a pointer into global memory";
            return Err(Fault::unsupported(at, what));
        }
        let layout = module.types.layout(passing.by_value.unwrap_or(ty));
        let stated = passing.by_value.map_or(0, |_| passing.align);
        let size = layout.size.try_into().unwrap_or(u32::MAX);
        container
            .parameter(size, stated.max(layout.align as u32))
            .at(at)
    };
    function.params.iter().zip(0..).map(place).collect()
}

/// Gives the open kernel the shared variables that it uses, and enters their offsets in `storage`.
pub fn shared(
    module: &Module,
    function: &Function,
    vocabulary: &Vocabulary,
    container: &mut dyn Container,
    storage: &mut Vec<Storage>,
) -> Result<()> {
    let mut used = Vec::new();
    let constants = function.values.iter().filter_map(|it| it.constant.as_ref());
    constants.for_each(|it| named(it, &mut used));
    used.retain(|&id| vocabulary.numbered(module.global(id).space) == Space::Shared);
    used.sort_unstable();
    used.dedup();
    storage.resize(module.globals.len(), Storage::Nowhere);
    let mut declared = Vec::new();
    for id in used {
        let global = module.global(id);
        let Some((ty, _)) = global.initializer() else {
            declared.push((id, global));
            continue;
        };
        let (size, align) = size_and_align(module, global, ty)?;
        storage[id as usize] = Storage::Shared(container.shared(size, align).at(global.at)?);
    }
    // The arrays that are only declared all start where the others end.
    if let Some(align) = declared.iter().map(|it| it.1.align as u32).max() {
        let end = container.shared(0, align.max(SIZED_AT_LAUNCH));
        let end = Storage::Shared(end.at(declared[0].1.at)?);
        declared.iter().for_each(|it| storage[it.0 as usize] = end);
    }
    Ok(())
}
