//! What the standard library does not offer on every host.

pub use host::*;

/// A lock on bytes of a file, as `fcntl` has it.
#[derive(Clone, Copy, Debug)]
pub struct Lock {
    /// 0 for reading, 1 for writing, 2 for none.
    pub kind: usize,
    /// What `start` counts from, as for `lseek`.
    pub whence: i16,
    pub start: i64,
    pub length: i64,
}

/// What is done with a [`Lock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Locking {
    /// Gives a lock that is in its way, or one of the kind 2.
    Test,
    Try,
    Wait,
}

#[cfg(unix)]
mod host {
    use std::ffi::OsStr;
    use std::fs::File;
    use std::io;
    use std::os::unix::{ffi::OsStrExt, fs::PermissionsExt};
    use std::path::PathBuf;

    use cap_std::fs::{DirBuilder, DirBuilderExt, Metadata, MetadataExt};
    use cap_std::fs::{OpenOptions, OpenOptionsExt};
    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc;

    use super::{Lock, Locking};

    pub fn path(bytes: &[u8]) -> io::Result<PathBuf> {
        Ok(OsStr::from_bytes(bytes).into())
    }

    /// A file's type and permissions, as in `st_mode`.
    pub fn mode(metadata: &Metadata) -> u32 {
        metadata.mode()
    }

    pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        file.set_permissions(PermissionsExt::from_mode(mode))
    }

    pub fn create_with_mode(options: &mut OpenOptions, mode: u32) {
        options.mode(mode);
    }

    pub fn folder_builder(mode: u32) -> DirBuilder {
        let mut builder = DirBuilder::new();
        builder.mode(mode);
        builder
    }

    /// Whether `file` is in `/proc`, which shows the host's memory and environment.
    pub fn shows_the_host(file: &File) -> bool {
        #[cfg(target_os = "linux")]
        return nix::sys::statfs::fstatfs(file)
            .is_ok_and(|it| it.filesystem_type() == nix::sys::statfs::PROC_SUPER_MAGIC);
        #[cfg(not(target_os = "linux"))]
        return (file, false).1;
    }

    #[allow(clippy::useless_conversion, reason = "the types differ between hosts")]
    pub fn lock(file: &File, action: Locking, lock: Lock) -> io::Result<Lock> {
        let kinds = [libc::F_RDLCK, libc::F_WRLCK, libc::F_UNLCK].map(|it| it as libc::c_short);
        let offset = |it: i64| it.try_into().map_err(|_| io::ErrorKind::InvalidInput);
        let mut raw = libc::flock {
            l_type: kinds[lock.kind],
            l_whence: lock.whence,
            l_start: offset(lock.start)?,
            l_len: offset(lock.length)?,
            l_pid: 0,
            #[cfg(target_os = "freebsd")]
            l_sysid: 0,
        };
        match action {
            Locking::Test => fcntl(file, FcntlArg::F_GETLK(&mut raw)),
            Locking::Try => fcntl(file, FcntlArg::F_SETLK(&raw)),
            Locking::Wait => fcntl(file, FcntlArg::F_SETLKW(&raw)),
        }?;
        Ok(Lock {
            kind: kinds.iter().position(|&it| it == raw.l_type).unwrap_or(2),
            whence: raw.l_whence,
            start: raw.l_start.into(),
            length: raw.l_len.into(),
        })
    }
}

#[cfg(not(unix))]
mod host {
    use std::fs::File;
    use std::io;
    use std::path::PathBuf;

    use cap_std::fs::{DirBuilder, Metadata, OpenOptions};

    use super::{Lock, Locking};

    pub fn path(bytes: &[u8]) -> io::Result<PathBuf> {
        let text = str::from_utf8(bytes).map_err(|_| io::ErrorKind::InvalidInput)?;
        Ok(text.into())
    }

    pub fn mode(metadata: &Metadata) -> u32 {
        match (metadata.is_dir(), metadata.is_symlink()) {
            (true, _) => 0o040_755,
            (_, true) => 0o120_777,
            _ if metadata.permissions().readonly() => 0o100_444,
            _ => 0o100_644,
        }
    }

    pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        file.set_permissions(permissions)
    }

    pub fn create_with_mode(_: &mut OpenOptions, _: u32) {}

    pub fn folder_builder(_: u32) -> DirBuilder {
        DirBuilder::new()
    }

    pub fn shows_the_host(_: &File) -> bool {
        false
    }

    pub fn lock(_: &File, _: Locking, _: Lock) -> io::Result<Lock> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
