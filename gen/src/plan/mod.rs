//! Model to tables: one module for each view of the runtime, built when it is first asked for.

pub mod abi;
mod alias_patterns;
pub mod behaviour;
pub mod decode;
mod edges;
pub mod encode;
mod exact;
pub mod features;
pub mod forms;
pub mod info;
mod layouts;
pub mod lexicon;
pub(crate) mod limits;
pub mod line_layouts;
pub mod object;
pub mod packet;
pub mod print;
mod programs;
pub mod rewrite;
pub(crate) mod row;
pub mod select;
pub mod text;
pub mod trie;
pub mod view;

use std::sync::OnceLock;

use isagen_runtime::{FormId, Target};
use proc_macro2::TokenStream;

use crate::check::Precedence;
use crate::check::select::Profile;
use crate::model::Model;
use crate::model::patterns::FixedBits;
use crate::syntax::diagnostic::Report;
use crate::syntax::source::Sources;
use view::Audience;

/// A description that has passed every check. It builds each of its tables on first use.
pub struct Description {
    /// What the description says.
    pub model: Model,
    /// The description's files.
    pub sources: Sources,
    /// What the checks found that is no error.
    pub warnings: Report,
    /// The selection profiles, best first, if [`crate::Options::select`] asked for them.
    pub profiles: Vec<Profile>,
    /// Whether the generated Rust is to hold the behaviours, which the emulator runs. Off at first.
    pub emulated: bool,
    /// Whether the generated Rust is to hold compiled codecs: `Instr` and `Emit`. Off at first.
    pub compiled: bool,
    /// Whether the generated registers and opcodes are to implement serde's traits. Off at first.
    pub serde: bool,
    /// Which form wins where several take the same word.
    pub words: Precedence,
    /// Which form wins where several take the same line.
    pub lines: Precedence,
    /// For each space, bits that all words of each form have.
    pub(crate) fixed_bits: Vec<Vec<FixedBits>>,
    pub(crate) views: Views,
}

/// Lists the methods of [`Target`], each with the module and function that build its view.
macro_rules! views {
    ($($method:ident: $($module:ident)::+ => $build:ident,)*) => {
        /// The views that were asked for so far.
        #[derive(Default)]
        pub(crate) struct Views {
            $(pub $method: OnceLock<$($module)::+::Cell>,)*
        }

        impl Target for Description {
            type Opcode = FormId;

            fn opcode(form: FormId) -> FormId {
                form
            }
            $(
                #[inline]
                fn $method(&self) -> &$($module)::+::View<'_> {
                    use $($module)::+ as module;
                    let build = || module::Cell::new(module::$build(self), |data| data.lend());
                    self.views.$method.get_or_init(build).borrow_dependent()
                }
            )*
        }

        impl Description {
            /// For each view whose method is `wanted`: that method, the path of the view's type,
            /// and its value.
            pub(crate) fn view_tokens(
                &self,
                audience: Audience<'_>,
                wanted: impl Fn(&str) -> bool,
            ) -> Vec<(&'static str, (&'static str, &'static str), TokenStream)> {
                let views = [$(wanted(stringify!($method)).then(|| {
                    self.$method();
                    let data = self.views.$method.get().expect("it was just built").borrow_owner();
                    (stringify!($method), $($module)::+::Data::PATH, data.tokens(audience))
                })),*];
                views.into_iter().flatten().collect()
            }
        }
    };
}

views! {
    feature_tables: features => build,
    form_tables: forms => build,
    decode_tables: decode => build,
    encode_tables: encode => build,
    print_tables: print => build,
    line_tables: line_layouts => build,
    lexicon: lexicon => build,
    match_tables: trie => build,
    text_tables: text => build,
    rewrite_tables: rewrite => for_assembling,
    listing_tables: rewrite => for_listing,
    info_tables: info => build,
    select_tables: select => build,
    abi_tables: abi => build,
    behaviour_tables: behaviour => build,
    packet_tables: packet => build,
    object_tables: object => build,
}
