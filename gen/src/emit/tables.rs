//! The tables as statics, and the implementation of `Target` that lends them.

use proc_macro2::TokenStream;
use quote::quote;

use crate::plan::Description;
use crate::plan::row::word;
use crate::plan::view::Audience;

/// `methods` are those of `Target` that lend no table.
pub(super) fn tokens(
    description: &Description,
    audience: Audience<'_>,
    mut methods: TokenStream,
) -> TokenStream {
    let mut modules = TokenStream::new();
    let wanted = |method: &str| description.emulated || method != "behaviour_tables";
    for (method, (module, view), value) in description.view_tokens(audience, wanted) {
        let [method, module, view] = [method, module, view].map(word);
        // The optimiser sees the scalars and lengths of a constant, but not those of another
        // crate's static. Hence `KNOWN` beside `VIEW`.
        modules.extend(quote! {
            pub mod #method {
                use ::isagen_runtime::{*, tables::{layout::*, program::*, #module::*}};
                pub static VIEW: #view<'static> = #value;
                pub const KNOWN: &#view<'static> = &{ VIEW };
            }
        });
        methods.extend(quote! {
            #[inline]
            fn #method(&self) -> &runtime::tables::#module::#view<'_> {
                tables::#method::KNOWN
            }
        });
    }
    quote! {
        impl runtime::Target for __Target {
            type Opcode = Opcode;

            #[inline]
            fn opcode(form: runtime::FormId) -> Opcode {
                Opcode::ALL[form.index()]
            }

            #methods
        }

        /// The tables that the engines run. `isagen_runtime::tables` documents every field.
        #[doc(hidden)]
        pub mod tables { #modules }
    }
}
