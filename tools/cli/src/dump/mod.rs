//! `isagen dump`: the checked model as JSON, in the shape that docs/dump.md gives.

mod declarations;
mod expressions;
mod forms;

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use isagen_gen::Description;
use isagen_gen::model::Model;
use isagen_gen::syntax::source::Place;
use serde_json::{Value, json};

use crate::places::Places;
use crate::samples::Samples;
use crate::targets::Choice;
use crate::{description, files, workbench};
use expressions::NodePool;

/// The version of the format, which goes up when a key is removed or changes its meaning.
const VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Choice,
    /// Where to write it; standard output if there is none
    #[arg(short, long, value_name = "OUT.json")]
    output: Option<PathBuf>,
}

/// Turns each part of the model into JSON.
struct Dump<'a> {
    description: &'a Description,
    model: &'a Model,
    places: Places,
    samples: Samples<'a>,
    expressions: NodePool<'a>,
}

pub fn run(args: Args) -> Result<()> {
    let description = &workbench::describe(&args.target)?;
    let dump = Dump {
        description,
        model: &description.model,
        places: Places::new(&description.sources),
        samples: Samples::new(description, args.target.isa(description)?),
        expressions: NodePool::new(&description.model),
    };
    let inputs = description::inputs(description);
    files::write_with(args.output.as_deref(), &inputs, |out| {
        let mut out = BufWriter::new(out);
        dump.write(&mut out)?;
        Ok(out.flush()?)
    })
}

impl Dump<'_> {
    /// Writes each item on a line of its own, so that the whole is never in memory.
    fn write(&self, out: &mut impl Write) -> Result<()> {
        write!(out, "{{\"version\":{VERSION},\n\"isa\":{}", self.settings())?;
        let mut list = |key: &str, items: &mut dyn Iterator<Item = Value>| -> Result<()> {
            write!(out, ",\n\"{key}\":[")?;
            for (index, item) in items.enumerate() {
                out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
                serde_json::to_writer(&mut *out, &item)?;
            }
            Ok(out.write_all(b"\n]")?)
        };
        list("features", &mut self.features())?;
        list("cpus", &mut self.cpus())?;
        list("registers", &mut self.registers())?;
        list("classes", &mut self.classes())?;
        list("attributes", &mut self.attributes())?;
        list("modifiers", &mut self.modifiers())?;
        list("forms", &mut self.model.forms().map(|it| self.form(it.0)))?;
        list("rules", &mut self.rules())?;
        list("records", &mut self.records())?;
        list("examples", &mut self.examples())?;
        list("nodes", &mut self.expressions.nodes())?;
        Ok(out.write_all(b"}\n")?)
    }

    fn place(&self, place: Place) -> Value {
        json!({ "file": self.places.path(place.file), "line": self.places.line(place) })
    }
}

/// The name of an enum's variant, in snake case.
fn variant(value: impl std::fmt::Debug) -> String {
    heck::AsSnakeCase(format!("{value:?}")).to_string()
}
