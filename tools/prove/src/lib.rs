//! Proves that a description's selection rules compute what their patterns mean.
//!
//! A [`Claim`] is run on terms in place of numbers (`execute`), stated as queries (`claim`), and
//! decided by a normaliser and a SAT solver (`decide`). Nothing has to be installed.
//! [`suggest`] writes the rules that a description lacks, and an [`Evaluator`] runs trees of IR.
//!
//! ```toml
//! [dependencies]
//! isagen-gen = "0.1"
//! isagen-prove = "0.1"
//! ```
//!
//! ```
//! use isagen_gen::{Description, Options};
//! use isagen_prove::Verdict;
//!
//! const TOY: &str = r#"
//!     isa toy { word = 8 }
//!     registers R: 8 = r0..r3
//!     inst ADD { syntax "add {x: R}, {s: R}", bits 0001 xxss, does x += s }
//!
//!     type i8 = signed 8
//!     hold i8 in R
//!     operator sub (i8, i8) -> i8
//!     meaning sub(a, b) = a - b
//!     select sub(a, b) => ADD(a, b)
//! "#;
//!
//! fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let toy = Description::parse("toy.isa", TOY, &Options::default())?;
//!     let proofs = isagen_prove::prove(&toy.model);
//!     let Verdict::Refuted(refutation) = &proofs[0].verdict else {
//!         return Err("the wrong rule was not refuted".into());
//!     };
//!     assert_eq!(
//!         refutation.counterexample,
//!         ["a = 0, b = 1", "ADD(0, 1) gives 1", "expected -1, got 1"]
//!     );
//!     Ok(())
//! }
//! ```

mod claim;
mod decide;
mod evaluator;
mod execute;
mod prover;
mod report;
mod suggest;
mod term;
mod verdict;

use isagen_gen::model::Model;

pub use evaluator::{Evaluation, Evaluator, State};
pub use prover::Prover;
pub use report::report;
pub use suggest::{Missing, Suggestions, suggest};
pub use verdict::{Claim, Proof, Refutation, Script, Verdict};

/// Proves all the claims of `model`.
pub fn prove(model: &Model) -> Vec<Proof> {
    let mut prover = Prover::new(model);
    let claims = Claim::all(model).into_iter();
    claims.filter_map(|claim| prover.prove(claim)).collect()
}
