//! The files that were read, kept so that messages can quote them.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::scan::{line_ends, line_length};
use crate::error::{Diagnostic, Error, Excerpt, Location, Result, fail, quoted};
use crate::hex::BYTE_ORDER_MARK;
use crate::limits::MAX_OUTPUT;

/// A file's text without its byte-order mark, wherever the caller holds it.
#[derive(Clone)]
pub(super) struct Contents(Rc<dyn AsRef<[u8]>>);

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let text = (*self.0).as_ref();
        text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
    }
}

struct File {
    path: PathBuf,
    text: Contents,
    /// The offset of the file's first byte among all the files.
    start: usize,
}

/// Reads source files, and remembers them.
#[derive(Default)]
pub struct Sources {
    /// Where `.include` and `.incbin` look, after the including file's folder and the current one.
    pub search: Vec<PathBuf>,
    /// What `.warning` and the hooks warned of.
    pub warnings: Vec<Diagnostic>,
    files: Vec<File>,
    included: Vec<PathBuf>,
}

impl Sources {
    /// The files that `.include` and `.incbin` read.
    pub fn included(&self) -> &[PathBuf] {
        &self.included
    }

    /// Keeps a file's text, and gives the place of its first byte.
    pub(super) fn add(
        &mut self,
        path: &Path,
        text: impl AsRef<[u8]> + 'static,
    ) -> Result<(Contents, Location)> {
        let text = Contents(Rc::new(text));
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = text[..] {
            fail!("{} is UTF-16; save it as UTF-8", path.display());
        }
        if text.starts_with(b"\x7fELF") {
            fail!("{} is an object file, not assembly text", path.display());
        }
        let start = self
            .files
            .last()
            .map_or(0, |file| file.start + file.text.len() + 1);
        if start + text.len() >= Location::LIMIT {
            return Err(Error::limit("the source text is longer than 2 GiB"));
        }
        self.files.push(File {
            path: path.into(),
            text: text.clone(),
            start,
        });
        Ok((text, Location::new(start)))
    }

    /// Finds and reads the file that a directive at `from` names.
    pub(super) fn load(&mut self, name: &[u8], from: Location) -> Result<(PathBuf, Vec<u8>)> {
        let Ok(relative) = str::from_utf8(name) else {
            fail!("a file's name must be UTF-8")
        };
        let beside = self.find(from).and_then(|(file, _)| file.path.parent());
        let folders = beside.into_iter().chain([Path::new("")]);
        let folders = folders.chain(self.search.iter().map(PathBuf::as_path));
        let Some(path) = folders.map(|it| it.join(relative)).find(|it| it.is_file()) else {
            fail!("cannot find the file {}", quoted(name));
        };
        if path.metadata().is_ok_and(|file| file.len() > MAX_OUTPUT) {
            let message = format!("{} is longer than 1 GiB", path.display());
            return Err(Error::limit(message));
        }
        match std::fs::read(&path) {
            Ok(contents) => {
                self.included.push(path.clone());
                Ok((path, contents))
            }
            Err(error) => fail!("cannot read {}: {error}", path.display()),
        }
    }

    /// The file that holds `location`, and the offset in that file.
    fn find(&self, location: Location) -> Option<(&File, usize)> {
        let offset = location.offset()?;
        let after = self.files.partition_point(|file| file.start <= offset);
        let file = &self.files[after.checked_sub(1)?];
        Some((file, (offset - file.start).min(file.text.len())))
    }

    fn excerpt(&self, location: Location) -> Option<Excerpt> {
        let (File { path, text, .. }, offset) = self.find(location)?;
        let start = memchr::memrchr2(b'\n', b'\r', &text[..offset]).map_or(0, |end| end + 1);
        let end = offset + line_length(&text[offset..]);
        let before = String::from_utf8_lossy(&text[start..offset]);
        Some(Excerpt {
            file: path.display().to_string(),
            line: line_ends(&text[..start]) + 1,
            column: before.chars().count() + 1,
            text: String::from_utf8_lossy(text[start..end].trim_ascii_end()).into_owned(),
        })
    }

    /// Keeps a warning, unless there are enough to read already.
    pub(super) fn warn(&mut self, warning: Error) {
        if self.warnings.len() < crate::error::MAX_DIAGNOSTICS {
            let found = self.quote(warning).diagnostics.into_iter();
            self.warnings.extend(found.map(|it| Diagnostic {
                is_warning: true,
                ..it
            }));
        }
    }

    /// Turns the places of an error's messages into quotations.
    pub(super) fn quote(&self, mut error: Error) -> Error {
        for diagnostic in error.diagnostics.iter_mut() {
            diagnostic.locations.dedup();
            let locations = diagnostic.locations.iter();
            diagnostic.excerpts = locations.filter_map(|&at| self.excerpt(at)).collect();
        }
        error
    }
}
