//! The site's folder. It keeps a list of the files that were written, and touches no others.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};

const LIST: &str = ".isagen-doc";

pub struct Folder<'a> {
    root: &'a Path,
    /// The files of the site that was there before.
    old: BTreeSet<String>,
    written: BTreeSet<String>,
}

impl<'a> Folder<'a> {
    pub fn open(root: &'a Path) -> Result<Self> {
        let cannot = || format!("cannot write {}", root.display());
        fs::create_dir_all(root).with_context(cannot)?;
        let list = fs::read_to_string(root.join(LIST));
        ensure!(
            list.is_ok() || fs::read_dir(root).with_context(cannot)?.next().is_none(),
            "{} holds other files; name a new or empty folder",
            root.display()
        );
        let list = list.unwrap_or_default();
        fs::write(root.join(LIST), &list).with_context(cannot)?;
        for folder in ["inst", "class", "source"] {
            fs::create_dir_all(root.join(folder)).with_context(cannot)?;
        }
        let is_inside = |path: &&str| {
            (Path::new(path).components()).all(|it| matches!(it, Component::Normal(_)))
        };
        Ok(Self {
            root,
            old: list.lines().filter(is_inside).map(String::from).collect(),
            written: BTreeSet::new(),
        })
    }

    pub fn write(&mut self, path: &str, text: &str) -> Result<()> {
        self.written.insert(path.to_owned());
        let path = self.root.join(path);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Removes the pages of what the description no longer has.
    pub fn close(self) -> Result<()> {
        let lower: BTreeSet<_> = self.written.iter().map(|it| it.to_lowercase()).collect();
        for stale in self
            .old
            .iter()
            .filter(|it| !lower.contains(&it.to_lowercase()))
        {
            match fs::remove_file(self.root.join(stale)) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(error).with_context(|| format!("cannot remove {stale}"));
                }
                _ => {}
            }
        }
        let list: String = self.written.iter().flat_map(|it| [it, "\n"]).collect();
        Ok(fs::write(self.root.join(LIST), list)?)
    }
}
