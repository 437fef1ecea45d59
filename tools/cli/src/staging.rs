//! Files that appear in a folder together or not at all.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The folder, inside the one being written, where files wait.
const WAITING: &str = ".isagen-partial";

/// Files on their way into a folder. Dropping it takes back all that is not committed.
pub struct Staging<'a> {
    root: &'a Path,
    waiting: PathBuf,
    is_new: bool,
    written: BTreeSet<String>,
}

/// Whether `root` is absent, or a folder that holds nothing but what a killed run left.
pub fn is_free(root: &Path) -> bool {
    let is_left_over =
        |entry: io::Result<fs::DirEntry>| entry.is_ok_and(|it| it.file_name() == WAITING);
    fs::read_dir(root).map_or(!root.exists(), |mut entries| entries.all(is_left_over))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl<'a> Staging<'a> {
    pub fn new(root: &'a Path) -> Self {
        Self {
            root,
            waiting: root.join(WAITING),
            is_new: !root.exists(),
            written: BTreeSet::new(),
        }
    }

    /// The files so far, relative to the folder.
    pub fn written(&self) -> &BTreeSet<String> {
        &self.written
    }

    pub fn write(&mut self, path: &str, text: &str) -> Result<()> {
        self.written.insert(path.to_owned());
        with_parent(&self.waiting.join(path), |path| fs::write(path, text))
            .with_context(|| cannot_write(&self.root.join(path)))
    }

    /// Moves the files into place, over any of the same name.
    pub fn commit(self) -> Result<()> {
        self.written.iter().try_for_each(|path| {
            let (from, to) = (self.waiting.join(path), self.root.join(path));
            with_parent(&to, |to| fs::rename(&from, to)).with_context(|| cannot_write(&to))
        })
    }
}

/// Runs `create`, and again after making the folders of `path` if they are missing.
fn with_parent(path: &Path, create: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    match (create(path), path.parent()) {
        (Err(error), Some(parent)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(parent).and_then(|()| create(path))
        }
        (result, _) => result,
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // Either may be absent, and a folder that holds committed files stays.
        _ = fs::remove_dir_all(&self.waiting);
        if self.is_new {
            _ = fs::remove_dir(self.root);
        }
    }
}
