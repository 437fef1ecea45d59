//! Neither the order of definitions nor their names decide anything.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use isagen_gen::emit::Item;
use isagen_gen::sample::Sampler;
use isagen_gen::syntax::{Rule, outline};
use isagen_gen::{Description, Options};
use isagen_runtime::{Context, Inst, Isa, NoSymbols, SpaceId, Style};

use crate::properties::{AnySymbol, TARGETS};

/// The definitions of all files of `description`, each with its lines, and without includes.
pub(crate) fn definitions(description: &Description) -> Vec<Vec<&str>> {
    let own = description
        .sources
        .files
        .iter()
        .filter(|file| file.location.shipped.is_none());
    let (mut definitions, mut documented) = (Vec::<Vec<_>>::new(), false);
    for line in own
        .flat_map(|file| file.text.lines())
        .filter(|line| !line.starts_with("include \""))
    {
        let starts = line.starts_with(char::is_alphabetic) || line.starts_with("///");
        if starts && !documented || definitions.is_empty() {
            definitions.push(Vec::new());
        }
        documented = line.starts_with("///");
        definitions.last_mut().unwrap().push(line);
    }
    definitions
}

#[test]
fn shuffling_definitions_and_rows_changes_no_table() {
    let item = Item {
        name: "Target",
        visibility: "",
    };
    for (description, _) in &*TARGETS {
        let (mut random, mut definitions) = (Rng::with_seed(17), definitions(description));
        random.shuffle(&mut definitions);
        let is_row = |line: &str| line.trim_start().starts_with("inst ") && line.ends_with('}');
        for lines in &mut definitions {
            for rows in lines
                .chunk_by_mut(|a, b| is_row(a) == is_row(b))
                .filter(|rows| is_row(rows[0]))
            {
                // The first may have a doc comment.
                random.shuffle(&mut rows[1..]);
            }
        }
        let shuffled = Description::parse(
            "all.isa",
            &definitions.concat().join("\n"),
            &Options::default(),
        );
        let [before, after] = [description, &shuffled.unwrap()]
            .map(|it| it.to_rust(item).to_string().replace(';', ";\n"));
        let differing = before.lines().zip(after.lines()).find(|(a, b)| a != b);
        let start = |line: &str| line.chars().take(200).collect::<String>();
        assert_eq!(
            differing.map(|(a, b)| (start(a), start(b))),
            None,
            "{description:?}"
        );
        assert_eq!(before.len(), after.len());
    }
}

/// The names that `text` defines and that mean nothing else in it, such as an operand or a key.
fn defined_names<'t>(description: &Description, text: &'t str) -> BTreeSet<&'t str> {
    use Rule::{alias, class, enumeration, function, group, inst, operand, registers, space};
    use Rule::{constants_item, cpu, feature, nonterminal_item};
    let (model, outline) = (&description.model, Vec::from_iter(outline(text)));
    let defines = |rule| {
        matches!(rule, inst | alias | group | space | operand | function)
            || matches!(rule, registers | enumeration | class)
            || matches!(rule, feature | cpu | nonterminal_item | constants_item)
    };
    let starts = (0..outline.len()).filter(|&it| defines(outline[it].0));
    let defined = starts.flat_map(|start| {
        let has_twins = matches!(outline[start].0, inst | alias);
        let names = outline
            .iter()
            .skip(start + 2)
            .take_while(|it| it.0 == Rule::name);
        names.take(if has_twins { usize::MAX } else { 1 })
    });
    let mut defined = BTreeSet::from_iter(defined.map(|it| &text[it.1.clone()]));
    let entries = model.classes.values().flat_map(|it| it.entries.iter());
    let operands = model.forms.iter().flat_map(|it| &it.operands);
    let others = (entries.map(|it| &it.text))
        .chain(operands.map(|it| &it.name))
        .chain(model.register_names.keys())
        .chain(model.attributes.keys())
        .chain(model.rules.grammar.operators.iter().map(|it| &it.base))
        .chain(model.rules.grammar.types.iter().map(|it| &it.name));
    let keys = outline.windows(2).filter(|it| it[0].0 == Rule::field);
    let keys = keys.map(|it| &text[it[1].1.clone()]);
    let words = ["Int", "Float", "Bits", "Any", "signed", "unsigned"];
    for word in others.flat_map(|it| it.split('.')).chain(keys).chain(words) {
        defined.remove(word);
    }
    defined
}

/// `text` with a new name for each instruction, group, class, operand definition, function,
/// feature, CPU, nonterminal and set of constants that is not `kept`, and the new name of each old
/// one. The new names sort in the reverse order.
pub(crate) fn renamed(
    description: &Description,
    text: &str,
    kept: impl Fn(&str) -> bool,
) -> (String, BTreeMap<String, String>) {
    let defined = defined_names(description, text).into_iter().rev();
    let defined = defined.filter(|it| !kept(it)).enumerate();
    let names = BTreeMap::from_iter(defined.map(|(at, old)| (old.to_owned(), format!("N{at:05}"))));
    let new_name = |old: &str| names.get(old).map_or(old, |it| it).to_owned();
    let known = &description.model.features;
    // A CPU's name may run on into that of a feature, as in `rv32gc`.
    let with_feature = |old: &str| {
        let mut splits = known
            .cpus
            .keys()
            .filter_map(|it| Some((it, old.strip_prefix(it)?)));
        let (cpu, feature) = splits.find(|it| known.features.contains_key(it.1))?;
        Some(format!("{}_{}", new_name(cpu), new_name(feature)))
    };
    let (mut new, mut done) = (String::new(), 0);
    for (rule, range) in outline(text) {
        let old = &text[range.clone()];
        let changed = match rule {
            Rule::name if names.contains_key(old) => Some(new_name(old)),
            Rule::name if !known.cpus.contains_key(old) => with_feature(old),
            // A record names features and classes in its strings.
            Rule::plain if old.split(',').all(|it| it.starts_with(['+', '-'])) => {
                let change = |it: &str| format!("{}{}", &it[..1], new_name(&it[1..]));
                Some(Vec::from_iter(old.split(',').map(change)).join(","))
            }
            Rule::plain if old.contains('{') => {
                Some(names.iter().fold(old.to_owned(), |text, (old, new)| {
                    text.replace(&format!("{{{old}}}"), &format!("{{{new}}}"))
                }))
            }
            _ => None,
        };
        if let Some(changed) = changed {
            new.extend([&text[done..range.start], &changed]);
            done = range.end;
        }
    }
    (new + &text[done..], names)
}

/// What `line` assembles to and how that is listed, and the form that takes it with a symbol for
/// its last word.
fn outcome(isa: Isa<Description>, line: &str) -> (Vec<String>, Option<String>) {
    let (mut inst, mut seen) = (Inst::default(), Vec::new());
    if isa.match_into(SpaceId::MAIN, line.as_bytes(), &mut NoSymbols, &mut inst) {
        let expanded = isa.expand(&inst, &mut NoSymbols, &mut |inst: &Inst| {
            let word = isa.encode(inst, &Context::at(0)).ok();
            let decoded = word.and_then(|word| isa.decode_word(&word, &Context::at(0)));
            seen.push(format!(
                "{word:?} {:?}",
                decoded.map(|it| isa.bind(it).to_string())
            ));
        });
        seen.push(expanded.is_ok().to_string());
    }
    let end = line
        .rfind(|it: char| it.is_alphanumeric())
        .map_or(0, |it| it + 1);
    let start = line[..end].trim_end_matches(|it: char| it.is_alphanumeric() || it == '-');
    let symbolic = format!("{start}somewhere{}", &line[end..]);
    let matched = isa.match_into(
        SpaceId::MAIN,
        symbolic.as_bytes(),
        &mut AnySymbol,
        &mut inst,
    );
    (
        seen,
        matched.then(|| isa.target().model.form(inst.form).name.clone()),
    )
}

#[test]
fn renaming_definitions_changes_no_byte_and_no_text() {
    for (before, _) in &*TARGETS {
        let mut definitions = definitions(before);
        Rng::with_seed(23).shuffle(&mut definitions);
        let (text, names) = renamed(before, &definitions.concat().join("\n"), |_| false);
        assert!(names.len() > before.model.instructions.len(), "{before:?}");
        let after = Description::parse("renamed.isa", &text, &Options::default()).unwrap();
        let new_name = |form: String| {
            Vec::from_iter(form.split('.').map(|it| names.get(it).map_or(it, |it| it))).join(".")
        };
        let [old, new] = [before, &after].map(|it| &it.model.features);
        assert!(
            old.cpus.keys().any(|it| names.contains_key(it)),
            "{before:?}"
        );
        let new_bit = |bit| {
            new.features
                .get_index_of(&new_name(old.name(bit).to_owned()))
                .unwrap()
        };
        assert!(
            (0..old.features.len()).any(|bit| new_bit(bit) != bit),
            "{before:?}"
        );
        let (mut sampler, mut assembled) = (Sampler::new(before, 29), 0);
        for (id, form) in before.model.forms() {
            let cpus = before.cpus_for(&before.model.features.conditions[form.needs.index()]);
            sampler.favour(&[id]);
            for cpu in cpus.iter().cycle().take(4) {
                let (Some(inst), mut line) = (sampler.inst(cpu, id), Vec::new()) else {
                    continue;
                };
                Isa::on(before, *cpu).print(&inst, 0, Style::Source, &mut line);
                let line = String::from_utf8(line).unwrap();
                // A CPU has the conditions of its own description worked out.
                let features = cpu.features().iter().map(new_bit).collect();
                let same = isagen_runtime::Target::feature_tables(&after).cpu_with(features);
                let (words, form) = outcome(Isa::on(before, *cpu), &line);
                assembled += usize::from(!words.is_empty());
                assert_eq!(
                    outcome(Isa::on(&after, same), &line),
                    (words, form.map(new_name)),
                    "{line}"
                );
            }
        }
        assert!(assembled > 2 * before.model.forms.len(), "{before:?}");
    }
}
