//! Files that appear in a folder together or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use anyhow::{Context, Result};

use crate::signals;

/// The folder, inside the one being written, where files wait.
const WAITING: &str = ".isagen-partial";

/// Files on their way into a folder. They stay in memory until they are committed.
pub struct Staging<'a> {
    root: &'a Path,
    files: BTreeMap<String, String>,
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
        let files = BTreeMap::new();
        Self { root, files }
    }

    /// The files so far, relative to the folder.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn add(&mut self, path: &str, text: &str) {
        self.files.insert(path.to_owned(), text.to_owned());
    }

    /// Writes the files aside, and then moves them into place, over any of the same name.
    pub fn commit(self) -> Result<()> {
        let (waiting, is_new) = (self.root.join(WAITING), !self.root.exists());
        signals::held(|| {
            let result = self.write_through(&waiting);
            // Either may be absent, and a folder that holds committed files stays.
            _ = fs::remove_dir_all(&waiting);
            if is_new {
                _ = fs::remove_dir(self.root);
            }
            result
        })
    }

    fn write_through(&self, waiting: &Path) -> Result<()> {
        for (path, text) in &self.files {
            with_parent(&waiting.join(path), |path| fs::write(path, text))
                .with_context(|| cannot_write(&self.root.join(path)))?;
        }
        self.paths().try_for_each(|path| {
            let (from, to) = (waiting.join(path), self.root.join(path));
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
