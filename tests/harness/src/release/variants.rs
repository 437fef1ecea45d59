//! Stores a target's Rust for every set of its features, with each item once.
//!
//! An item that only some sets have goes in a file that only those include, so a build reads no more
//! than it needs, and a package does not double with each feature.

use std::collections::{BTreeMap, HashMap};

/// A set of variants, with a bit for each.
type Variants = u64;

/// The most features that may change a target's Rust.
pub const MAX_FEATURES: usize = Variants::BITS.ilog2() as usize;

/// Merges the variants of one target. Variant `n` has the features whose bits are set in `n`.
pub struct Merger<'a> {
    /// The names of the features.
    pub features: &'a [&'a str],
    /// The text of each file that the merged Rust includes, as `INDEX.rs`.
    pub files: Vec<String>,
}

impl Merger<'_> {
    /// The items of all `bodies`, each of which is one variant's Rust, formatted and indented `depth`
    /// times.
    pub fn merge(&mut self, bodies: &[&str], depth: usize) -> String {
        let (mut order, mut owners) = (Vec::new(), HashMap::<&str, Variants>::new());
        for (variant, body) in bodies.iter().enumerate() {
            for item in items(body, depth) {
                *owners.entry(item).or_insert_with(|| {
                    order.push(item);
                    0
                }) |= 1 << variant;
            }
        }
        let (mut text, mut parts) = (String::new(), BTreeMap::<Variants, String>::new());
        let mut modules = BTreeMap::<&str, (Variants, Vec<&str>)>::new();
        for item in order {
            let own = owners[item];
            if own.count_ones() as usize == bodies.len() {
                text += &unindented(item);
            } else if let Some((head, body)) = module(item) {
                let (all, inner) = modules.entry(head).or_insert((0, vec![""; bodies.len()]));
                *all |= own;
                members(own).for_each(|variant| inner[variant] = body);
            } else {
                *parts.entry(own).or_default() += &unindented(item);
            }
        }
        for (head, (own, inner)) in modules {
            let body = self.merge(&inner, depth + 1);
            text += &format!("{}\n{}{body}}}\n", self.condition(own), unindented(head));
        }
        for (own, part) in parts {
            text += &format!(
                "{}\ninclude!(\"{}.rs\");\n",
                self.condition(own),
                self.files.len()
            );
            self.files.push(part);
        }
        text
    }

    /// The attribute that keeps an item in just the variants `own`.
    fn condition(&self, own: Variants) -> String {
        let variant = |variant: usize| {
            let tests =
                self.features
                    .iter()
                    .enumerate()
                    .map(|(bit, name)| match variant >> bit & 1 {
                        1 => format!("feature = {name:?}"),
                        _ => format!("not(feature = {name:?})"),
                    });
            format!("all({})", Vec::from_iter(tests).join(", "))
        };
        format!(
            "#[cfg(any({}))]",
            Vec::from_iter(members(own).map(variant)).join(", ")
        )
    }
}

fn members(set: Variants) -> impl Iterator<Item = usize> {
    (0..Variants::BITS as usize).filter(move |bit| set >> bit & 1 == 1)
}

/// Each line of `text` with its end, and whether it belongs to a block comment.
fn lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    text.split_inclusive('\n').scan(false, |is_open, line| {
        let code = line.trim_ascii();
        let is_comment = *is_open || code.starts_with("/*") && !code.ends_with('\\');
        *is_open = is_comment && !code.ends_with("*/");
        Some((line, is_comment))
    })
}

/// Cuts `body` after each line that ends an item which is indented `depth` times. An item that ends on
/// a deeper line stays with the next one.
fn items(body: &str, depth: usize) -> Vec<&str> {
    let (mut items, mut start, mut end) = (Vec::new(), 0, 0);
    for (line, is_comment) in lines(body) {
        end += line.len();
        let code = line.trim_ascii_start();
        let is_own = line.len() - code.len() == 4 * depth && !is_comment && !code.starts_with("//");
        if is_own && code.trim_ascii_end().ends_with([';', '}']) || end == body.len() {
            items.push(&body[start..end]);
            start = end;
        }
    }
    items
}

/// If `item` is a module: its text up to its first item, and its items.
fn module(item: &str) -> Option<(&str, &str)> {
    let mut end = 0;
    let (first, _) = lines(item).find(|&(line, is_comment)| {
        end += line.len();
        !is_comment && line.trim_ascii().starts_with(char::is_alphabetic)
    })?;
    let is_module = first.split(' ').any(|word| word == "mod") && first.ends_with(" {\n");
    let body = item[end..]
        .trim_ascii_end()
        .strip_suffix('}')
        .filter(|_| is_module)?;
    Some((&item[..end], body.trim_end_matches(' ')))
}

/// `text` without its indentation, which is two fifths of it. rustc skips that within a continued
/// string too.
fn unindented(text: &str) -> String {
    let kept = lines(text).map(|(line, is_comment)| match is_comment {
        true => line,
        false => line.trim_start_matches(' '),
    });
    kept.collect()
}

#[cfg(test)]
mod tests {
    use super::Merger;

    #[test]
    fn a_shared_item_is_stored_once_and_any_other_in_a_file_of_its_variants() {
        let plain = "/**A toy;\n    x }\n*/\npub mod toy {\n    fn a() {\n        b();\n    }\n    const N: u8 = 0;\n}\n";
        let run = plain.replace("= 0", "= 1");
        let mut merger = Merger {
            features: &["run"],
            files: Vec::new(),
        };
        let [off, on] = ["all(not(feature = \"run\"))", "all(feature = \"run\")"];
        let expected = format!(
            "#[cfg(any({off}, {on}))]\n/**A toy;\n    x }}\n*/\npub mod toy {{\nfn a() {{\nb();\n}}\n\
             #[cfg(any({off}))]\ninclude!(\"0.rs\");\n#[cfg(any({on}))]\ninclude!(\"1.rs\");\n}}\n"
        );
        assert_eq!(merger.merge(&[plain, &run], 0), expected);
        assert_eq!(merger.files, ["const N: u8 = 0;\n", "const N: u8 = 1;\n"]);
    }
}
