//! Finds definitions through the description's `roles` record, so that no name or bit position of
//! the description stands in Rust. A key that is missing finds nothing; [`check_roles`] reports it.

use isagen_runtime::{AttributeId, ClassId, FormId, Isa, Target};

use crate::Sass;

/// Attributes that a description may lack. `roles.isa` names them on one line.
const OPTIONAL: [&str; 2] = ["flushing", "reads_block_z"];

/// Refuses a description whose `roles` record does not give all that this crate needs. The message
/// has the record to add.
pub fn check_roles(target: &dyn Target) -> Result<(), String> {
    let (own, model) = (target.abi_tables(), Sass.abi_tables());
    if std::ptr::addr_eq(own, model) {
        return Ok(());
    }
    let count = |key| own.setting(key).count();
    let keys = model.settings.iter().map(|it| it.key.text(model.text));
    let is_undeclared =
        |name: &str| OPTIONAL.contains(&name) && target.info_tables().attribute(name).is_none();
    let is_excused = |key: &str| {
        key.starts_with("kernels.") || key.strip_prefix("attributes.").is_some_and(is_undeclared)
    };
    for key in keys.filter(|it| !is_excused(it)) {
        let (found, wanted) = (count(key), model.setting(key).count());
        if found == 0 {
            let lines = include_str!("../roles.isa").lines();
            let applies = |line: &&str| !line.split_whitespace().next().is_some_and(is_undeclared);
            let record = Vec::from_iter(lines.filter(applies)).join("\n");
            return Err(format!(
                "the hook `sass` needs `{key}` in the record `roles`; add this to the description:\n\n{record}"
            ));
        } else if key.starts_with("fields.") && found != wanted {
            return Err(format!(
                "`{key}` in the record `roles` has to have {wanted} bits, and has {found}"
            ));
        }
    }
    if count("features.architectures") != count("numbers.architectures") {
        return Err("the record `roles` needs one number for each of its `architectures`".into());
    }
    Ok(())
}

fn numbers<'a>(isa: &Isa<'a>, key: &'a str) -> impl Iterator<Item = i64> + use<'a> {
    isa.target().abi_tables().setting(key).map(|it| it.1)
}

/// The classes that `key` lists.
pub fn classes<'a>(isa: &Isa<'a>, key: &'a str) -> impl Iterator<Item = ClassId> + use<'a> {
    numbers(isa, key).map(|id| ClassId(id as u16))
}

/// Each attribute that has a role, with the role's name: `exits` for the key `attributes.exits`.
pub fn attributes<'t>(isa: &Isa<'t>) -> Vec<(&'t str, AttributeId)> {
    let tables = isa.target().abi_tables();
    let named = tables.settings.iter().filter_map(|it| {
        let role = it.key.text(tables.text).strip_prefix("attributes.")?;
        Some((role, AttributeId(it.number as u16)))
    });
    named.collect()
}

/// The attribute that `key` names.
#[cfg(feature = "asm")]
pub fn attribute(isa: &Isa, key: &str) -> Option<AttributeId> {
    numbers(isa, key).next().map(|id| AttributeId(id as u16))
}

/// The position of the lowest bit of a field.
pub fn first_bit(isa: &Isa, key: &str) -> u32 {
    numbers(isa, key).next().unwrap_or(0) as u32
}

/// The position of the operand of `form`, nested or not, that has the first name among those of
/// `key`.
pub fn operand(isa: &Isa, form: FormId, key: &str) -> Option<usize> {
    let mut names = isa.target().abi_tables().setting(key);
    names.find_map(|(name, _)| {
        let is_last_part = |outer: &str| outer.is_empty() || outer.ends_with('.');
        isa.operand_names(form)
            .position(|full| full.strip_suffix(name).is_some_and(is_last_part))
    })
}

/// Whether the CPU has each of the features that `key` lists.
#[cfg(feature = "asm")]
fn has_features<'a>(isa: &'a Isa, key: &'a str) -> impl Iterator<Item = bool> {
    let names = isa.target().abi_tables().setting(key);
    names.map(|(name, _)| isa.features().enabled(isa.cpu()).any(|it| it == name))
}

/// The number of the CPU's architecture: 90 for `sm_90a`.
#[cfg(feature = "asm")]
pub fn architecture(isa: &Isa) -> u32 {
    let has = has_features(isa, "features.architectures");
    let own = numbers(isa, "numbers.architectures")
        .zip(has)
        .filter(|it| it.1);
    own.map(|it| it.0 as u32).max().unwrap_or(80)
}

/// Whether code is for the CPU's architecture alone, as the `a` of `sm_90a` says.
#[cfg(feature = "asm")]
pub fn is_specific(isa: &Isa) -> bool {
    has_features(isa, "features.specific").any(|it| it)
}
