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
    file: File,
}

impl<'a> Draft<'a> {
    pub fn new(target: &'a Path) -> io::Result<Self> {
        let folder = target.parent().filter(|it| !it.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let removed_at_once = |_| signals::held(|| tempfile::tempfile_in(folder));
        Ok(Self {
            target,
            folder,
            file: unnamed::create(folder).or_else(removed_at_once)?,
        })
    }

    pub fn file(&mut self) -> &mut File {
        &mut self.file
    }

    /// Replaces the target. Without `permissions`, it gets those of any new file.
    pub fn commit(self, permissions: Option<Permissions>) -> io::Result<()> {
        // Only a rename replaces a file in one step, so the draft needs a name for a moment.
        signals::held(|| {
            let name = |path: &Path| unnamed::link(&self.file, path).or_else(|_| self.copy(path));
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

/// Files that are made with no name and given one later, which spares a copy.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;

    use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};

    pub fn create(folder: &Path) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).write(true);
        options.custom_flags(OFlag::O_TMPFILE.bits()).open(folder)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        let (own, follow) = (
            format!("/proc/self/fd/{}", file.as_raw_fd()),
            AtFlags::AT_SYMLINK_FOLLOW,
        );
        Ok(nix::unistd::linkat(
            AT_FDCWD,
            Path::new(&own),
            AT_FDCWD,
            path,
            follow,
        )?)
    }
}

/// This system cannot give a name to a file that has none.
#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::File;
    use std::io::{self, ErrorKind};
    use std::path::Path;

    pub fn create(_: &Path) -> io::Result<File> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
