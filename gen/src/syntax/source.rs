//! The files of a description, and places in them.

use std::io;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

/// The most bytes in one file.
pub const MAX_FILE: u64 = 64 << 20;

/// A run of bytes in one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The file's position in [`Sources`].
    pub file: u32,
    /// The first byte.
    pub start: u32,
    /// The byte after the last.
    pub end: u32,
}

impl Place {
    /// The offsets of the bytes in their file.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Whether a clash between two places is blamed on this one, because it is further down its
    /// file, or in a file nearer to the one that includes all.
    pub fn is_newer_than(self, other: Self) -> bool {
        (other.file, self.start) > (self.file, other.start)
    }

    /// The place from the start of this one to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self {
            end: last.end,
            ..self
        }
    }
}

/// Where the files of a description that isagen ships are.
#[derive(Clone, Debug)]
pub enum Shipped {
    /// The files are in this folder.
    Folder(PathBuf),
    /// The files are in the program, as relative paths and their text.
    Embedded(&'static [(&'static str, &'static str)]),
}

/// Where a file is.
#[derive(Clone, Debug)]
pub struct Location {
    /// The file's path, which is relative to the shipped description if the file is part of one.
    pub path: PathBuf,
    /// The name and files of the shipped description that the file is part of.
    pub shipped: Option<(String, Shipped)>,
}

impl Location {
    /// The file that `include "relative"` names in this one.
    pub fn sibling(&self, relative: &str) -> Self {
        let mut path = self.path.parent().unwrap_or(Path::new("")).to_owned();
        for component in Path::new(relative).components() {
            match component {
                Component::ParentDir if self.shipped.is_some() && path.pop() => {}
                Component::CurDir => {}
                _ => path.push(component),
            }
        }
        Self {
            path,
            shipped: self.shipped.clone(),
        }
    }

    /// The file's path in the file system, unless the file is embedded.
    pub fn on_disk(&self) -> Option<PathBuf> {
        match &self.shipped {
            None => Some(self.path.clone()),
            Some((_, Shipped::Folder(folder))) => Some(folder.join(&self.path)),
            Some((_, Shipped::Embedded(_))) => None,
        }
    }

    /// What messages call the file. A path inside `base` is shown relative to `base`.
    pub fn shown(&self, base: &Path) -> String {
        match &self.shipped {
            Some((name, _)) => format!("<{name}>/{}", self.path.display()),
            None => {
                let path = self.path.strip_prefix(base).unwrap_or(&self.path);
                path.display().to_string()
            }
        }
    }

    /// A path that is equal for every way to name the file, so that the file is read once.
    pub fn identity(&self) -> PathBuf {
        let real = self.on_disk().and_then(|path| path.canonicalize().ok());
        real.unwrap_or_else(|| self.shown(Path::new("")).into())
    }

    /// Reads the file, which has to be UTF-8 and within [`MAX_FILE`].
    pub fn read(&self) -> io::Result<String> {
        if let Some((_, Shipped::Embedded(files))) = &self.shipped {
            let file = files.iter().find(|(path, _)| Path::new(path) == self.path);
            return Ok(file.ok_or(io::ErrorKind::NotFound)?.1.to_owned());
        }
        let file = std::fs::File::open(self.on_disk().unwrap_or_default())?;
        let mut bytes = Vec::new();
        io::Read::read_to_end(&mut io::Read::take(file, MAX_FILE + 1), &mut bytes)?;
        match bytes.len() as u64 > MAX_FILE {
            true => Err(io::Error::other("it is larger than 64 MiB")),
            false => as_text(bytes),
        }
    }
}

/// The bytes of a description's file as text. The error names the first line that is not UTF-8.
pub fn as_text(bytes: Vec<u8>) -> io::Result<String> {
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8"))
    })
}

/// A file that was read.
#[derive(Clone, Debug)]
pub struct File {
    /// Where the file is.
    pub location: Location,
    /// What messages call the file.
    pub shown: String,
    /// The file's text, without a byte-order mark.
    pub text: String,
}

/// The files of a description; the first is the one that includes the others.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The files, in the order of their first `include`.
    pub files: Vec<File>,
}

impl Sources {
    /// The file that `place` is in.
    pub fn file(&self, place: Place) -> &File {
        &self.files[place.file as usize]
    }

    /// Whether `place` is in the prelude.
    pub fn is_in_prelude(&self, place: Place) -> bool {
        matches!(&self.file(place).location.shipped, Some((name, _)) if name == "prelude")
    }

    /// The text at `place`.
    pub fn text(&self, place: Place) -> &str {
        &self.file(place).text[place.range()]
    }

    /// The line that `place` starts on, counted from 1.
    pub fn line(&self, place: Place) -> usize {
        let before = &self.file(place).text.as_bytes()[..place.start as usize];
        1 + before.iter().filter(|&&byte| byte == b'\n').count()
    }

    /// `place` as `file:line`.
    pub fn locate(&self, place: Place) -> String {
        format!("{}:{}", self.file(place).shown, self.line(place))
    }
}
