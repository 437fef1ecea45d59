//! Typed accessors for each form's operands, which compile to shifts and masks.
//!
//! rustc's time goes by the number of methods, and forms have most of theirs in common. So each
//! distinct accessor is written once, on a layer of its own, and a form's view is a stack of layers.

use std::fmt::Write;

use isagen_runtime::tables::form::{Coding, Field, FormTables};
use isagen_runtime::{FormId, Target};

use rustc_hash::FxHashMap;

use super::names::{self, Names};
use crate::model::pool::Distinct;
use crate::plan::Description;

const LAYERS: &str = "/// What the types in `fields` are made of.
pub mod layer {
    use super::class;
    type Found<'i> = ::isagen_runtime::Instruction<'i, super::__Target, ::isagen_runtime::Decoded>;
    /// An instruction that has this form.
    pub struct Form<'i, const FORM: u16>(&'i Found<'i>);
    /// One accessor more than the view that it derefs to.
    pub struct With<const ACCESSOR: u32, V>(V);
    pub trait View<'i>: Sized {
        fn new(found: &'i Found<'i>) -> Option<Self>;
        fn found(&self) -> &'i Found<'i>;
    }
    impl<'i, const FORM: u16> View<'i> for Form<'i, FORM> {
        #[inline(always)] fn new(found: &'i Found<'i>) -> Option<Self> { found.with_form(FORM).map(Self) }
        #[inline(always)] fn found(&self) -> &'i Found<'i> { self.0 }
    }
    impl<'i, const N: u32, V: View<'i>> View<'i> for With<N, V> {
        #[inline(always)] fn new(found: &'i Found<'i>) -> Option<Self> { V::new(found).map(Self) }
        #[inline(always)] fn found(&self) -> &'i Found<'i> { self.0.found() }
    }
    impl<const N: u32, V> ::core::ops::Deref for With<N, V> {
        type Target = V;
        #[inline(always)] fn deref(&self) -> &V { &self.0 }
    }
    impl<'i, const FORM: u16> Form<'i, FORM> {
        #[inline] pub fn of(found: &'i Found<'i>) -> Option<Self> { Self::new(found) }
    }
    impl<'i, const N: u32, V: View<'i>> With<N, V> {
        #[inline] pub fn of(found: &'i Found<'i>) -> Option<Self> { Self::new(found) }
    }
";

pub(super) fn write(description: &Description, names: &Names, out: &mut String) {
    let (model, forms) = (&description.model, description.form_tables());
    let (mut accessors, mut known) = (Distinct::default(), FxHashMap::default());
    *out += "/// For each form, a view of a decoded instruction with a method for each operand. `of` gives
/// the view if the instruction has that form.
pub mod fields {
    use super::layer::{Form as __F, With as __W};
";
    for (id, form) in model.forms().filter(|(_, form)| form.encoding.is_some()) {
        _ = write!(out, "    pub type {}<'i> = ", names.opcodes[id.index()]);
        for (index, name) in names::operands(&form.operands).into_iter().enumerate() {
            let key = (forms.field_ids(id)[index], index, form.extended, name);
            let layer = known.entry(key).or_insert_with_key(|(.., name)| {
                accessors
                    .insert_full(accessor(description, names, (id, index), name))
                    .0
            });
            _ = write!(out, "__W<{layer}, ");
        }
        _ = writeln!(out, "__F<'i, {}>{};", id.0, ">".repeat(form.operands.len()));
    }
    out.extend(["}\n\n", LAYERS]);
    for (layer, accessor) in accessors.iter().enumerate() {
        _ = writeln!(
            out,
            "    impl<'i, V: View<'i>> With<{layer}, V> {{ #[inline] pub fn {accessor} }}"
        );
    }
    *out += "}\n\n";
}

fn accessor(
    description: &Description,
    names: &Names,
    (id, index): (FormId, usize),
    name: &str,
) -> String {
    let (model, forms) = (&description.model, description.form_tables());
    let plain = plain(forms, forms.field(id, index));
    let value = match (plain, forms.form(id).extendable() == Some(index)) {
        (Some(plain), false) => plain,
        _ => format!("View::found(self).operand({index})"),
    };
    match names.type_of(model, &model.form(id).operands[index]) {
        (rust_type, true) => {
            format!("{name}(&self) -> {rust_type} {{ {rust_type}(({value}) as u16) }}")
        }
        (rust_type, false) => format!("{name}(&self) -> {rust_type} {{ {value} }}"),
    }
}

/// An expression for the value of `field`, if its bits alone give that.
fn plain(forms: &FormTables<'_>, field: &Field) -> Option<String> {
    let is_plain = matches!(field.coding, Coding::Linear | Coding::Sparse);
    let segments = field
        .segments
        .iter()
        .chain(field.further().of(forms.segments));
    let segments = segments
        .enumerate()
        .filter(|(index, it)| *index == 0 || it.mask != 0)
        .map(|(_, it)| {
            format!(
                "View::found(self).take({}, {}, {:#x})",
                it.high,
                it.rotate,
                { it.mask }
            )
        });
    let mut value = is_plain.then(|| segments.collect::<Vec<_>>().join(" | "))?;
    if field.sign != 0 {
        value = format!("({value}) << {0} >> {0}", field.sign.leading_zeros());
    }
    Some(if field.bias == 0 {
        value
    } else {
        format!("({value}).wrapping_add({})", field.bias)
    })
}
