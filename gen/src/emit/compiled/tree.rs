//! The decode tree as nested `match`es, read off the tables' own tree.
//!
//! Where the caller goes on to `match` on the form, branching all the way is the faster, since the
//! branch predictor then knows the form by the time it is needed.

use indexmap::{IndexMap, IndexSet};
use isagen_runtime::Target;
use isagen_runtime::tables::decode::{Candidate, DecodeTables, Link};
use isagen_runtime::tables::form::FormTables;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

use super::words::Words;
use crate::emit::readers::satisfies;
use crate::plan::Description;

struct Tree<'a> {
    tables: &'a DecodeTables<'a>,
    forms: &'a FormTables<'a>,
    words: &'a Words,
    /// The look-ups that have been reached. Several links may lead to one, so each is a function.
    nodes: IndexSet<u32>,
}

/// `fn tree(cpu, word)`, which gives the head of the first candidate whose bits, features and
/// operands agree. Words of over 32 bits are left to the tables, since their trees take rustc too
/// long. So are those of a description with so many forms that the `match` on them is cut up.
pub(super) fn tokens(description: &Description, words: &Words) -> TokenStream {
    let mut tree = Tree {
        tables: description.decode_tables(),
        forms: description.form_tables(),
        words,
        nodes: IndexSet::new(),
    };
    let is_joined = super::parts::is_joined(tree.forms.forms.len());
    let root = tree.follow(if tree.tables.chunks == 1 && is_joined {
        Link(tree.tables.root)
    } else {
        Link::NONE
    });
    let mut functions = vec![function("tree", root)];
    while let Some(&link) = tree.nodes.get_index(functions.len() - 1) {
        functions.push(function(
            &format!("node{}", functions.len() - 1),
            tree.look_up(Link(link)),
        ));
    }
    functions.into_iter().collect()
}

fn function(name: &str, body: TokenStream) -> TokenStream {
    let name = format_ident!("{name}");
    quote!(#[inline] fn #name(cpu: &runtime::Cpu, word: u32) -> Option<u32> { #body })
}

impl Tree<'_> {
    fn word(&self, position: usize) -> u32 {
        u32::from_le_bytes(self.tables.tree[position])
    }

    fn follow(&mut self, link: Link) -> TokenStream {
        match link.parts() {
            _ if link == Link::NONE => quote!(None),
            (position, _, 0) => self.leaf(position),
            _ => {
                let node = format_ident!("node{}", self.nodes.insert_full(link.0).0);
                quote!(#node(cpu, word))
            }
        }
    }

    fn look_up(&mut self, link: Link) -> TokenStream {
        let ((position, shift, width), mut keys) = (link.parts(), IndexMap::<_, Vec<_>>::new());
        for key in 0..1 << width {
            keys.entry(self.word(position + key)).or_default().push(key);
        }
        keys.shift_remove(&Link::NONE.0);
        let arms = keys.into_iter().map(|(link, keys)| {
            let runs = keys.chunk_by(|a, b| a + 1 == *b).map(|run| {
                let [first, last] = [run[0], run[run.len() - 1]].map(Literal::usize_unsuffixed);
                if run.len() == 1 {
                    quote!(#first)
                } else {
                    quote!(#first..=#last)
                }
            });
            let next = self.follow(Link(link));
            quote!(#(#runs)|* => #next,)
        });
        let mask = (1u32 << width) - 1;
        quote!(match word >> #shift & #mask { #(#arms)* _ => None })
    }

    fn leaf(&self, mut position: usize) -> TokenStream {
        let mut tests = TokenStream::new();
        loop {
            let [head, mask, value] = [0, 1, 2].map(|it| self.word(position + it));
            let needs = satisfies(self.forms.form(Candidate(head).form()).needs).into_iter();
            let (test, left) = self.words.test(self.forms, Candidate(head)).unzip();
            let (needs, left) = (needs.chain(test), left.map_or(head, |it| it.0));
            tests.extend(quote!(if word & #mask == #value #(&& #needs)* { return Some(#left); }));
            if Candidate(head).is_last() {
                return quote!({ #tests None });
            }
            position += 3;
        }
    }
}
