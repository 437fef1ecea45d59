//! An output file that has no name until it is whole, so that a run which is interrupted or killed
//! leaves nothing behind.

use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::path::Path;

use crate::signals;

/// The contents that a file is to be replaced with.
pub struct Draft<'a> {
    target: &'a Path,
    folder: &'a Path,
    pub file: File,
}

impl<'a> Draft<'a> {
    pub fn new(target: &'a Path) -> io::Result<Self> {
        let folder = target.parent().filter(|it| !it.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        // Where the system cannot make a file with no name, the name is removed at once.
        let file = signals::held(|| tempfile::tempfile_in(folder))?;
        Ok(Self {
            target,
            folder,
            file,
        })
    }

    /// Replaces the target. Without `permissions`, it gets those of any new file.
    pub fn commit(self, permissions: Option<Permissions>) -> io::Result<()> {
        // Only a rename replaces a file in one step, so the draft needs a name for a moment.
        signals::held(|| {
            let name = |path: &Path| link(&self.file, path).or_else(|_| self.copy(path));
            let named = tempfile::Builder::new().make_in(self.folder, name)?;
            if let Some(permissions) = permissions {
                std::fs::set_permissions(named.path(), permissions)?;
            }
            Ok(named.persist(self.target).map(drop)?)
        })
    }

    /// Makes a new file at `path` with the draft's contents, or none at all.
    fn copy(&self, path: &Path) -> io::Result<()> {
        let (mut from, mut to) = (&self.file, File::create_new(path)?);
        let copied = from.rewind().and_then(|()| io::copy(&mut from, &mut to));
        copied
            .map(drop)
            .inspect_err(|_| _ = std::fs::remove_file(path))
    }
}

/// Gives the name `path` to a `file` that was made with none, which spares a copy.
#[cfg(target_os = "linux")]
fn link(file: &File, path: &Path) -> io::Result<()> {
    use nix::fcntl::{AT_FDCWD, AtFlags};
    use std::os::fd::AsRawFd;

    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
    let follow = AtFlags::AT_SYMLINK_FOLLOW;
    nix::unistd::linkat(AT_FDCWD, &*own, AT_FDCWD, path, follow).map_err(io::Error::from)
}

/// This system cannot give a name to a file that has none.
#[cfg(not(target_os = "linux"))]
fn link(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
