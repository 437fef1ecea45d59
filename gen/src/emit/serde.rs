//! serde's traits for opcodes, registers and enums. Each is stored as its name, which stays the
//! same when the description gains more of them.

use proc_macro2::TokenStream;
use quote::quote;

use super::classes;
use super::names::Names;
use crate::model::Model;

pub(super) fn tokens(model: &Model, names: &Names) -> TokenStream {
    let classes = classes::typed(model).map(|id| names.rust_type(Some(id)));
    quote! {
        mod by_name {
            use ::core::{convert::TryFrom, fmt, marker::PhantomData};
            use ::serde::{Deserialize, Deserializer, Serialize, Serializer, de};

            use super::{Opcode, Unexpected, class};

            struct Name<T>(PhantomData<T>);

            impl<T: for<'a> TryFrom<&'a str, Error = Unexpected>> de::Visitor<'_> for Name<T> {
                type Value = T;

                fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.write_str("a name")
                }

                fn visit_str<E: de::Error>(self, name: &str) -> Result<T, E> {
                    T::try_from(name).map_err(|it| E::invalid_value(de::Unexpected::Str(name), &it.0))
                }
            }

            macro_rules! implement {
                ($($name:ty),*) => {$(
                    impl Serialize for $name {
                        fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                            to.collect_str(self)
                        }
                    }

                    impl<'de> Deserialize<'de> for $name {
                        fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                            from.deserialize_str(Name(PhantomData))
                        }
                    }
                )*};
            }

            implement!(Opcode #(, #classes)*);
        }
    }
}
