//! Downloads and outside tools' slow results, kept between runs and shared between checkouts.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// `$ISAGEN_CACHE`, or else `isagen` in the user's cache folder.
pub fn root() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    variable("ISAGEN_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("isagen")))
        .or_else(|| Some(variable("HOME")?.join(".cache/isagen")))
        .context("no cache folder; set ISAGEN_CACHE")
}

/// The file or folder `name` in the cache, which `make` creates if it is not there yet.
///
/// `make` is given a temporary path with the same file name, so an entry is whole or absent. Runs
/// that want the same entry wait for the first. Whatever the entry depends on belongs in `name`.
pub fn entry(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let root = root()?;
    let path = root.join(name);
    if path.exists() {
        return Ok(path);
    }
    let work = root.join("unfinished").join(digest(name));
    fs::create_dir_all(root.join("unfinished"))?;
    let lock = File::create(work.with_extension("lock"))?;
    lock.lock()?;
    if !path.exists() {
        crate::workspace::empty_folder(&work)?;
        let partial = work.join(path.file_name().context("a cache entry needs a name")?);
        make(&partial).with_context(|| format!("making {}", path.display()))?;
        fs::create_dir_all(path.parent().unwrap_or(&root))?;
        fs::rename(&partial, &path)?;
        fs::remove_dir_all(&work)?;
    }
    Ok(path)
}

/// A short name for `key`, to tell entries apart.
pub fn digest(key: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
