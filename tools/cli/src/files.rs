//! Input and output for the commands. `-` is standard input or output.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use either::Either;
use memmap2::MmapMut;

use crate::draft::Draft;

const MAX_TEXT: u64 = 1 << 31;

fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the input `path`.
pub fn name(path: &Path) -> &Path {
    match is_standard(path) {
        true => Path::new("<stdin>"),
        false => path,
    }
}

/// Reads a whole file of assembly, IR or Rust.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    read_at_most(path, MAX_TEXT)
}

/// Reads what [`read`] does. A large file goes into huge pages, since the faults of small ones take
/// a tenth of the time that assembling it does.
pub fn read_large(path: &Path) -> Result<impl AsRef<[u8]> + use<>> {
    let size = fs::metadata(path).map_or(0, |it| it.len());
    if is_standard(path) || !(1 << 22..=MAX_TEXT).contains(&size) {
        return read(path).map(Either::Left);
    }
    let read = || {
        let (mut file, mut pages) = (File::open(path)?, MmapMut::map_anon(size as usize)?);
        #[cfg(target_os = "linux")]
        let _only_a_hint = pages.advise(memmap2::Advice::HugePage);
        file.read_exact(&mut pages)?;
        ensure!(file.read(&mut [0])? == 0, "it is still being written");
        Ok(Either::Right(pages))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads a whole file of a description.
pub fn read_description(path: &Path) -> Result<String> {
    let text = String::from_utf8(read_at_most(path, isagen_gen::syntax::source::MAX_FILE)?);
    text.with_context(|| format!("cannot read {}", name(path).display()))
}

/// Reads a whole file, unless it has more than `limit` bytes.
pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let (input, size): (Box<dyn Read>, _) = match is_standard(path) {
            true => (Box::new(io::stdin()), 0),
            false => (Box::new(File::open(path)?), fs::metadata(path)?.len()),
        };
        let mut bytes = Vec::new();
        if size <= limit {
            bytes.try_reserve_exact(size as usize)?;
            input
                .take(limit.saturating_add(1))
                .read_to_end(&mut bytes)?;
        }
        let fits = size.max(bytes.len() as u64) <= limit;
        ensure!(fits, "it is larger than {} MiB", limit >> 20);
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", name(path).display()))
}

/// Writes `bytes` to standard output.
pub fn print(bytes: &[u8]) -> Result<()> {
    write(None, &[], bytes)
}

/// Writes `bytes` as [`write_with`] does.
pub fn write(output: Option<&Path>, inputs: &[PathBuf], bytes: &[u8]) -> Result<()> {
    write_with(output, inputs, |out| Ok(out.write_all(bytes)?))
}

/// Lets `produce` write to `output`, or to standard output if there is none.
///
/// A file is replaced whole, or left as it was, and is never one of `inputs`. A reader that closes
/// its pipe has seen enough, which is not an error.
pub fn write_with(
    output: Option<&Path>,
    inputs: &[PathBuf],
    produce: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let Some(path) = output.filter(|path| !is_standard(path)) else {
        return stream(&mut io::stdout().lock(), "standard output", produce);
    };
    let name = path.display().to_string();
    let cannot = || format!("cannot write {name}");
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        // A device or a pipe cannot be replaced.
        return stream(
            &mut File::create(path).with_context(cannot)?,
            &name,
            produce,
        );
    }
    // A link stays, and the file that it names is replaced.
    let target = follow_links(path).with_context(cannot)?;
    let is_target = |input: &Path| match is_standard(input) {
        true => same_file::Handle::stdin().ok() == same_file::Handle::from_path(&target).ok(),
        false => same_file::is_same_file(input, &target).unwrap_or(false),
    };
    if old.is_some() && inputs.iter().any(|input| is_target(input)) {
        bail!("{name} is an input; name another file for the output");
    }
    let mut draft = Draft::new(&target).with_context(cannot)?;
    stream(&mut draft.file, &name, produce)?;
    let permissions = old.map(|old| old.permissions());
    draft.commit(permissions).with_context(cannot)
}

/// The path that `path` leads to, which need not exist.
fn follow_links(path: &Path) -> Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..=MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name("").join(target),
            Err(_) => return Ok(path),
        }
    }
    bail!("its symbolic links form a loop")
}

/// Remembers a write's failure, whatever the producer makes of it.
struct Watched<'a> {
    inner: &'a mut dyn Write,
    failure: Option<io::Error>,
}

impl Watched<'_> {
    fn watch<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| match error.kind() {
            ErrorKind::Interrupted => error,
            _ => self.failure.insert(error).kind().into(),
        })
    }
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.inner.write(bytes);
        self.watch(result)
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.inner.flush();
        self.watch(result)
    }
}

/// Lets `produce` write to `inner`, which messages call `name`.
fn stream(
    inner: &mut dyn Write,
    name: &str,
    produce: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let failure = None;
    let mut out = Watched { inner, failure };
    let result = produce(&mut out).and_then(|()| Ok(out.flush()?));
    match out.failure {
        Some(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        Some(error) => Err(error).with_context(|| format!("cannot write {name}")),
        None => result,
    }
}
