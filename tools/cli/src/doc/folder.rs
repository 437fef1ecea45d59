//! The site's folder, which keeps a list of the files that were written. No others are touched.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};

use crate::staging::{self, Staging};

const LIST: &str = ".isagen-doc";

pub struct Folder<'a> {
    root: &'a Path,
    /// The files of the site that was there before.
    old: BTreeSet<String>,
    new: Staging<'a>,
}

impl<'a> Folder<'a> {
    pub fn open(root: &'a Path) -> Result<Self> {
        let list = fs::read_to_string(root.join(LIST));
        let (is_usable, shown) = (list.is_ok() || staging::is_free(root), root.display());
        ensure!(
            is_usable,
            "{shown} holds other files; name a new or empty folder"
        );
        let list = list.unwrap_or_default();
        let is_inside = |path: &&str| {
            (Path::new(path).components()).all(|it| matches!(it, Component::Normal(_)))
        };
        Ok(Self {
            root,
            old: list.lines().filter(is_inside).map(String::from).collect(),
            new: Staging::new(root),
        })
    }

    pub fn write(&mut self, path: &str, text: &str) {
        self.new.add(path, text);
    }

    /// Puts the new pages in place, and removes those of what the description no longer has.
    pub fn close(mut self) -> Result<()> {
        let lower: BTreeSet<_> = self.new.paths().map(str::to_lowercase).collect();
        let list: String = self.new.paths().flat_map(|it| [it, "\n"]).collect();
        self.new.add(LIST, &list);
        self.new.commit()?;
        self.old.retain(|it| !lower.contains(&it.to_lowercase()));
        for stale in &self.old {
            match fs::remove_file(self.root.join(stale)) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(error).with_context(|| format!("cannot remove {stale}"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
