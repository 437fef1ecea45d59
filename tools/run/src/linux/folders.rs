//! The part of the host's files that a program can see.
//!
//! A path is followed by its text alone until it enters a granted folder. cap-std follows the rest,
//! and refuses a `..` or a symbolic link that leads out. So nothing outside is ever looked at.

use std::io;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::Dir;

use super::LoadError;

/// The granted folders, each under its absolute path and under its path without links.
pub struct Folders(Vec<(PathBuf, Dir)>);

/// Where a path leads.
pub enum Location<'f> {
    /// To this path within a granted folder.
    Inside(&'f Dir, PathBuf),
    /// To a folder on the way to a granted one. It exists, but cannot be opened.
    Above,
    /// To something that the program is told does not exist.
    Outside,
}

impl Folders {
    pub fn open(paths: &[PathBuf]) -> Result<Self, LoadError> {
        let mut folders = Self(Vec::new());
        for path in paths {
            let granted = folders.grant(path);
            granted.map_err(|error| LoadError::Folder(path.clone(), error))?;
        }
        Ok(folders)
    }

    fn grant(&mut self, path: &Path) -> io::Result<()> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        let (written, _) = Self(Vec::new()).simplify(&std::path::absolute(path)?);
        self.0.push((written, dir.try_clone()?));
        self.0.push((path.canonicalize()?, dir));
        Ok(())
    }

    /// The innermost granted folder that holds `path`, and the rest of `path`.
    fn holding<'p>(&self, path: &'p Path) -> Option<(&Dir, &'p Path)> {
        let inside = self.0.iter();
        inside
            .filter_map(|(root, dir)| Some((dir, path.strip_prefix(root).ok()?)))
            .min_by_key(|(_, rest)| rest.as_os_str().len())
    }

    /// Takes each `..` out of `path`, up to the first that follows what may be a link. Gives the
    /// simplified start, and the rest.
    fn simplify(&self, path: &Path) -> (PathBuf, PathBuf) {
        let (mut start, mut components) = (PathBuf::new(), path.components().peekable());
        while let Some(&component) = components.peek() {
            if component != Component::ParentDir {
                start.push(component);
            } else if self.holding(&start).is_some_and(|it| it.1 != Path::new("")) {
                break;
            } else {
                start.pop();
            }
            components.next();
        }
        (start, components.collect())
    }

    /// Where the absolute `path` leads.
    pub fn locate(&self, path: &Path) -> Location<'_> {
        let (start, rest) = self.simplify(path);
        let Some((dir, within)) = self.holding(&start) else {
            let is_above = self.0.iter().any(|(root, _)| root.starts_with(&start));
            return match is_above || start.parent().is_none() {
                true => Location::Above,
                false => Location::Outside,
            };
        };
        let mut within = PathBuf::from_iter(within.iter().chain(&rest));
        let text = path.as_os_str().as_encoded_bytes();
        // Such an ending asks for a folder, and `components` drops it.
        if within == Path::new("") || text.ends_with(b"/.") {
            within.push(".");
        } else if text.ends_with(b"/") {
            within.push("");
        }
        Location::Inside(dir, within)
    }

    /// The absolute `path` of a folder without its links and `..`, if the program may enter it.
    pub fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        let (start, _) = self.simplify(path);
        match (self.locate(path), self.holding(&start)) {
            (Location::Inside(dir, within), Some((_, below))) => {
                dir.open_dir(&within)?;
                let root = start.ancestors().nth(below.iter().count());
                let whole = root.unwrap_or(&start).join(dir.canonicalize(within)?);
                Ok(whole.components().collect())
            }
            (Location::Above, _) => Ok(start),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }
}
