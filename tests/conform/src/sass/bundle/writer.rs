//! Writes a bundle's cubins, its data, and the list of launches that `run.py` reads.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::{cache, command, workspace};

use super::CPU;
use crate::sass::kernels::build::{Compiler, Module};
use crate::sass::kernels::values::{Case, Kind};

/// The folders of a bundle. gzip has compressed each file in them.
const PARTS: [&str; 2] = ["cubins", "data"];

/// What a module's launches are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Our results are checked.
    Alone,
    /// Where ours are wrong, those of ptxas's cubin are checked too.
    BesidePtxas,
    /// The results of both are checked, and both are timed.
    Timed,
}

/// A launch in a bundle.
pub struct Entry<'a> {
    pub name: String,
    pub case: &'a Case,
    /// The size of each argument in the launch's `rest`.
    pub sizes: &'a [usize],
    /// What the output holds before the launch, and after it.
    pub output: [&'a [u8]; 2],
    /// The paths in the bundle of our cubin, and of ptxas's or else nothing.
    pub cubins: [&'a str; 2],
    pub is_timed: bool,
}

pub struct Writer {
    folder: PathBuf,
    lines: Vec<String>,
}

impl Writer {
    /// Empties `folder`, for a new bundle.
    pub fn new(folder: &Path) -> Result<Self> {
        workspace::empty_folder(folder)?;
        for part in PARTS {
            fs::create_dir(folder.join(part))?;
        }
        fs::write(folder.join("run.py"), include_str!("run.py"))?;
        let (folder, lines) = (folder.to_owned(), Vec::new());
        Ok(Self { folder, lines })
    }

    /// Copies the cubin at `path`, and gives its path in the bundle.
    pub fn cubin(&self, name: &str, path: &Path) -> Result<String> {
        self.compressed(format!("cubins/{name}.cubin.gz"), &fs::read(path)?)
    }

    /// The path in the bundle of a file with `bytes`, which launches share.
    fn data(&self, bytes: &[u8]) -> Result<String> {
        self.compressed(format!("data/{}.gz", cache::digest(bytes)), bytes)
    }

    /// Writes `bytes` to the file `name`, unless that has been done, and gives the name back.
    fn compressed(&self, name: String, bytes: &[u8]) -> Result<String> {
        let path = self.folder.join(&name);
        if !path.exists() {
            fs::write(path, command!("gzip", "-n").pipe(bytes)?)?;
        }
        Ok(name)
    }

    /// Adds each case of `module`, with what it is `expected` to write.
    pub fn module(&mut self, module: &Module, expected: &[Vec<u8>], role: Role) -> Result<()> {
        let stem = workspace::stem(&module.ir);
        let ours = self.cubin(&stem, &module.cubin(Compiler::Ours, CPU)?)?;
        let theirs = match role {
            Role::Alone => String::new(),
            _ => self.cubin(
                &format!("{stem}.ptxas"),
                &module.cubin(Compiler::Ptxas, CPU)?,
            )?,
        };
        let is_timed = role == Role::Timed;
        let group = if is_timed { "timed" } else { &stem };
        for (case, expected) in module.cases.iter().zip(expected) {
            self.add(&Entry {
                name: format!("{group}/{}", case.launch.kernel),
                case,
                sizes: &[4, 4, 8, 8],
                output: [&vec![0; case.launch.output], expected],
                cubins: [&ours, &theirs],
                is_timed,
            })?;
        }
        Ok(())
    }

    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        let (case, launch) = (entry.case, &entry.case.launch);
        let mut digits = launch.rest.iter().map(|byte| format!("{byte:02x}"));
        let argument = |&size| String::from_iter(digits.by_ref().take(size));
        let mut fields = vec![
            entry.name.clone(),
            launch.kernel.clone(),
            launch.blocks.to_string(),
            launch.threads.to_string(),
            Vec::from_iter(entry.sizes.iter().map(argument)).join(" "),
            self.data(&launch.input)?,
            self.data(entry.output[0])?,
            self.data(entry.output[1])?,
            case.cell.to_string(),
            if entry.is_timed { "timed" } else { "once" }.into(),
        ];
        fields.extend(entry.cubins.map(String::from));
        fields.extend(case.columns.iter().map(|(name, kind)| {
            let (kind, bits) = match *kind {
                Kind::Bits => ("bits", 0),
                Kind::Float(bits) => ("float", bits),
                Kind::Extreme(bits) => ("extreme", bits),
                Kind::Near(bits) => ("near", bits),
            };
            format!("{kind} {bits} {}", name.replace(['\t', '\n'], " "))
        }));
        self.lines.push(fields.join("\t") + "\n");
        Ok(())
    }

    /// Writes the list of launches, and says what the bundle holds.
    pub fn finish(self) -> Result<String> {
        fs::write(self.folder.join("launches.tsv"), self.lines.concat())?;
        let mut bytes = 0;
        for part in PARTS {
            for file in workspace::files(&self.folder.join(part), ".gz")? {
                bytes += fs::metadata(file)?.len();
            }
        }
        let (count, megabytes) = (self.lines.len(), bytes as f64 / 1e6);
        Ok(format!("{count} launches, {megabytes:.1} MB"))
    }
}
