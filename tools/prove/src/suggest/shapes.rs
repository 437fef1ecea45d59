//! Lists the shapes of patterns, and the leaves to try them with.

use std::collections::BTreeMap;

use isagen_gen::model::Model;
use isagen_gen::select::{Holder, Pattern, product};

use super::constants::seeds;
use super::formula::{Demand, Reach};
use super::goal::{Leaf, with_leaves};
use super::ir::Ir;

/// The most leaves in a pattern, and the most of them that are not constants or that are.
const MAX_LEAVES: usize = 4;
const MAX_HELD: usize = 3;
const MAX_CONSTANTS: usize = 2;

/// Shapes by the types of their holes and by what they demand.
pub type Shapes = BTreeMap<(Vec<usize>, Demand), Vec<Pattern>>;

/// The shapes that have `size` operators and one of `roots` at the top. Of those that are the same
/// but for the order of operands, only one is listed. With three operators, the inner ones are
/// simple.
pub fn shapes(ir: &Ir, size: usize, roots: &[usize]) -> Shapes {
    let (grammar, mut shapes) = (&ir.model.rules.grammar, Shapes::new());
    // For each size and type, the shapes that can stand within another.
    let holes = grammar
        .types
        .iter()
        .map(|it| vec![Leaf::Held(it.home()).pattern(0)]);
    let mut inner = vec![Vec::from_iter(holes)];
    for _ in 1..size {
        let mut by_type = vec![Vec::new(); grammar.types.len()];
        for (operator, own) in grammar.operators.iter().enumerate() {
            let is_plain = ir.reach(operator) == Some(Reach::Pure)
                && !ir.is_identity(operator)
                && (size < 3 || ir.is_simple(operator));
            // An operator that makes a wide value of a flag has few results, which much code gives.
            let widths = &ir.model.rules.meanings.widths;
            let is_choice =
                widths[own.result] > 1 && own.operands.first().is_none_or(|&it| widths[it] == 1);
            if is_plain
                && !is_choice
                && !own.operands.is_empty()
                && own.swapped.is_none_or(|it| it >= operator)
            {
                by_type[own.result].extend(under(ir, operator, &inner));
            }
        }
        inner.push(by_type);
    }
    for &root in roots {
        let is_mirror = grammar.operators[root]
            .swapped
            .is_some_and(|it| it < root && roots.contains(&it));
        if ir.reach(root).is_none() || is_mirror || size > 1 && ir.is_identity(root) {
            continue;
        }
        for shape in under(ir, root, &inner) {
            let mut types = Vec::new();
            let shape = with_leaves(&shape, &mut |index, hole| {
                types.push(grammar.type_of(hole));
                Leaf::Held(grammar.types[types[index]].home()).pattern(index)
            });
            if let Some(demand) = ir.demand(&shape).filter(|_| types.len() <= MAX_LEAVES) {
                shapes.entry((types, demand)).or_default().push(shape);
            }
        }
    }
    shapes
}

/// The shapes under `operator` whose operands have one operator less than `inner` has sizes.
fn under(ir: &Ir, operator: usize, inner: &[Vec<Vec<Pattern>>]) -> Vec<Pattern> {
    let own = &ir.model.rules.grammar.operators[operator];
    let (commutes, sizes) = (
        own.swapped == Some(operator),
        Vec::from_iter(0..inner.len()),
    );
    let mut shapes = Vec::new();
    for sizes in product(own.operands.iter().map(|_| &sizes[..]), usize::MAX) {
        if sizes.iter().sum::<usize>() != inner.len() - 1 || commutes && sizes[0] < sizes[1] {
            continue;
        }
        let choices = sizes
            .iter()
            .zip(&own.operands)
            .map(|(&size, &ty)| &inner[size][ty][..]);
        // An optimiser leaves no conversion of a conversion.
        let is_chain = |it: &Vec<Pattern>| matches!(&it[..], [only] if only.operands().len() == 1);
        let lists = product(choices, usize::MAX).into_iter().filter(|it| {
            !is_chain(it) || ir.reach(operator) != Some(Reach::Pure) || !ir.is_simple(operator)
        });
        shapes.extend(lists.map(|operands| Pattern::Operator { operator, operands }));
    }
    shapes
}

/// The lists of leaves to try in holes of these `types`, for shapes with `size` operators and this
/// `reach`. Only one operator is tried with nonterminals, and only an access with addressing modes.
pub fn leaves(ir: &Ir, (types, reach): (&[usize], Reach), size: usize) -> Vec<Vec<Leaf>> {
    let (model, grammar) = (ir.model, &ir.model.rules.grammar);
    if size > 1 && types.iter().any(|&it| is_loose_flag(model, it)) {
        return Vec::new();
    }
    let choices = Vec::from_iter(types.iter().map(|&ty| {
        let own = &grammar.types[ty];
        let held = own.nonterminals.iter().rev().filter(|&&it| {
            ir.knows(it)
                && (it == own.home() || size == 1 && (reach > Reach::Pure || !has_numbers(ir, it)))
        });
        let numbers = seeds(model, ty, size.max(types.len().max(2) - 1)).into_iter();
        let constants = numbers.map(|it| Leaf::Constant(ty, it));
        Vec::from_iter(held.map(|&it| Leaf::Held(it)).chain(constants))
    }));
    let mut lists = product(choices.iter().map(Vec::as_slice), usize::MAX);
    let constants = |list: &[Leaf]| list.iter().filter(|it| it.number().is_some()).count();
    lists.retain(|list| {
        // Of two constants, one is the first seed, which stands for any.
        let is_first =
            |it: &Leaf| it.number() == seeds(model, it.ty(grammar), MAX_LEAVES).first().copied();
        let (count, held) = (constants(list), list.len() - constants(list));
        let home = |it: &Leaf| grammar.types[it.ty(grammar)].home();
        let is_away = |it: &&Leaf| matches!(**it, Leaf::Held(own) if own != home(it));
        (1..=MAX_HELD).contains(&held)
            && (list.len() < 3 || list.iter().filter(is_away).count() < 2)
            && (count < MAX_CONSTANTS
                || count == MAX_CONSTANTS
                    && list.iter().any(|it| it.number().is_some() && is_first(it)))
    });
    lists.sort_by_key(|it| constants(it));
    lists
}

/// Whether `nonterminal` has a number among its fields, as an addressing mode does, and that is
/// no condition on the flags.
pub fn has_numbers(ir: &Ir, nonterminal: usize) -> bool {
    let fields = &ir.model.rules.grammar.nonterminals[nonterminal].fields;
    fields.iter().any(|it| matches!(it.1, Holder::Number(_))) && !ir.is_in_flags(nonterminal)
}

/// Whether `ty` has one bit, and shares its registers with another type. Most instructions do
/// something simple to such a flag, though none was made for it.
pub fn is_loose_flag(model: &Model, ty: usize) -> bool {
    let grammar = &model.rules.grammar;
    let home = |ty: usize| &grammar.nonterminals[grammar.types[ty].home()].fields;
    let is_shared = (0..grammar.types.len()).any(|it| it != ty && home(it) == home(ty));
    model.rules.meanings.widths[ty] == 1 && is_shared
}
