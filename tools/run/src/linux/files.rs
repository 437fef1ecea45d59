//! The calls that take a path.

use std::path::{Path, PathBuf};

use cap_fs_ext::{FollowSymlinks, MetadataExt, OpenOptionsFollowExt, OpenOptionsMaybeDirExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};
use isagen_runtime::tables::system::LinuxRow;

use super::call::{Call, EACCES, EEXIST, EINVAL, EISDIR, ENOENT, ENOTDIR, ERANGE, Result};
use super::descriptors::{Descriptors, O_ACCMODE, O_APPEND, O_RDONLY, O_WRONLY, Open, Resource};
use super::folders::{Folders, Location};
use super::status::Status;
use super::{LoadError, Setup, platform};

/// In a descriptor's place, the working folder.
pub const AT_FDCWD: u64 = -100_i64 as u64;
const AT_SYMLINK_NOFOLLOW: u64 = 0x100;
const AT_REMOVEDIR: u64 = 0x200;
const AT_EMPTY_PATH: u64 = 0x1000;

const O_CREAT: u64 = 0o100;
const O_EXCL: u64 = 0o200;
const O_TRUNC: u64 = 0o1000;
/// `O_DSYNC`, `O_SYNC` and `O_TMPFILE`, which promise what is not done here.
const UNSERVED_FLAGS: u64 = 0o24_010_000;

/// The permissions that a program may give. They leave out set-user-ID and its like.
pub const PERMISSIONS: u32 = 0o777;

/// A program's view of files.
pub struct Files<'a> {
    pub descriptors: Descriptors<'a>,
    folders: Folders,
    working_folder: PathBuf,
    pub umask: u32,
    /// The last path that could not be opened because no granted folder holds it.
    pub refused: Option<PathBuf>,
}

impl<'a> Files<'a> {
    pub fn new(setup: Setup<'a>) -> std::result::Result<Self, LoadError> {
        let working_folder = match setup.folders.is_empty() {
            true => PathBuf::from("/"),
            false => std::env::current_dir().map_err(|it| LoadError::Folder(".".into(), it))?,
        };
        let streams = [
            (Resource::Input(setup.input), O_RDONLY),
            (Resource::Output(setup.output), O_WRONLY),
            (Resource::Output(setup.errors), O_WRONLY),
        ];
        let mut descriptors = Descriptors::default();
        for ((resource, flags), is_terminal) in streams.into_iter().zip(setup.terminals) {
            let open = Open {
                resource,
                flags,
                is_terminal,
            };
            descriptors.add(open).expect("the first numbers are free");
        }
        Ok(Self {
            descriptors,
            folders: Folders::open(&setup.folders)?,
            working_folder,
            umask: 0o022,
            refused: None,
        })
    }

    /// The absolute path for `path`, which starts at the folder with the descriptor `start`.
    fn absolute(&self, start: u64, path: &Path) -> Result<PathBuf> {
        if path == Path::new("") {
            return Err(ENOENT);
        } else if path.has_root() || start as u32 == AT_FDCWD as u32 {
            return Ok(self.working_folder.join(path));
        }
        match &self.descriptors.get(start)?.resource {
            Resource::Folder { path: folder, .. } => Ok(folder.join(path)),
            _ => Err(ENOTDIR),
        }
    }

    /// Where the path in the arguments `first` and `first + 1` leads.
    fn locate(&self, call: &Call<'_>, first: usize) -> Result<Location<'_>> {
        let path = call.path(call.arguments[first + 1])?;
        let path = self.absolute(call.arguments[first], &path)?;
        Ok(self.folders.locate(&path))
    }

    pub fn openat(&mut self, call: &Call<'_>, linux: &LinuxRow) -> Result {
        let [start, name, flags, mode, ..] = call.arguments;
        let name = call.path(name)?;
        let (path, has) = (self.absolute(start, &name)?, |flag| flags & flag != 0);
        let writes = flags & O_ACCMODE != O_RDONLY;
        if has(UNSERVED_FLAGS) || has(O_CREAT) && has(linux.o_directory.into()) {
            return Err(EINVAL);
        }
        self.descriptors.free_number(0)?;
        let location = self.folders.locate(&path);
        if !matches!(location, Location::Inside(..)) {
            self.refused = Some(name);
        }
        let (dir, within) = inside(location)?;
        let is_new = has(O_CREAT) && has(O_EXCL);
        let mut options = OpenOptions::new();
        // The host's library creates a file only for writing. The descriptor keeps its own mode.
        let creates = is_new || has(O_CREAT) && (writes || !dir.exists(&within));
        options
            .read(flags & O_ACCMODE != O_WRONLY)
            .write(writes || creates)
            .append(writes && has(O_APPEND))
            .create(creates)
            .create_new(is_new)
            .maybe_dir(true)
            .follow(FollowSymlinks::follow(!has(linux.o_nofollow.into())));
        platform::create_with_mode(&mut options, mode as u32 & PERMISSIONS & !self.umask);
        let file = dir.open_with(within, &options)?.into_std();
        let kind = file.metadata()?.file_type();
        let resource = match kind.is_dir() {
            _ if platform::shows_the_host(&file) => return Err(EACCES),
            true if has(O_CREAT) => return Err(EISDIR),
            true => Resource::Folder {
                file,
                path: self.folders.canonical(&path)?,
                entries: Vec::new(),
                position: 0,
            },
            false if has(linux.o_directory.into()) => return Err(ENOTDIR),
            false => {
                if writes && has(O_TRUNC) && kind.is_file() {
                    file.set_len(0)?;
                }
                Resource::File(file)
            }
        };
        self.descriptors.add(Open {
            resource,
            flags,
            is_terminal: false,
        })
    }

    pub fn status_of_descriptor(&self, number: u64) -> Result<Status> {
        let open = self.descriptors.get(number)?;
        Ok(match open.file() {
            Some(file) => Status::of(&Metadata::from_file(file)?),
            None => Status::of_stream(open.is_terminal),
        })
    }

    /// The status of the path in the first two arguments.
    pub fn status(&self, call: &Call<'_>, flags: u64) -> Result<Status> {
        let [start, name, ..] = call.arguments;
        let mut name = call.path(name)?;
        if flags & AT_EMPTY_PATH != 0 && name == Path::new("") {
            if start as u32 != AT_FDCWD as u32 {
                return self.status_of_descriptor(start);
            }
            name.push(".");
        }
        let metadata = match self.folders.locate(&self.absolute(start, &name)?) {
            Location::Outside => return Err(ENOENT),
            Location::Above => return Ok(Status::of_closed_folder()),
            Location::Inside(dir, path) if flags & AT_SYMLINK_NOFOLLOW == 0 => dir.metadata(path),
            Location::Inside(dir, path) => dir.symlink_metadata(path),
        };
        Ok(Status::of(&metadata?))
    }

    /// `faccessat`, by the permissions of the file's owner.
    pub fn access(&self, call: &Call<'_>, flags: u64) -> Result {
        match call.arguments[2] as u32 {
            8.. => Err(EINVAL),
            wanted if u64::from(wanted) & !(self.status(call, flags)?.mode >> 6) == 0 => Ok(0),
            _ => Err(EACCES),
        }
    }

    pub fn readlinkat(&self, call: &mut Call<'_>) -> Result {
        let [_, _, address, size, ..] = call.arguments;
        let (dir, path) = match self.locate(call, 0)? {
            Location::Above => return Err(EINVAL),
            location => inside(location)?,
        };
        if !dir.symlink_metadata(&path)?.is_symlink() {
            return Err(EINVAL);
        }
        let target = dir.read_link(path)?.into_os_string().into_encoded_bytes();
        let length = size.min(target.len() as u64);
        call.memory.write(address, &target[..length as usize])?;
        Ok(length)
    }

    pub fn mkdirat(&self, call: &Call<'_>) -> Result {
        let (dir, path) = match self.locate(call, 0)? {
            Location::Above => return Err(EEXIST),
            location => inside(location)?,
        };
        let mode = call.arguments[2] as u32 & PERMISSIONS & !self.umask;
        dir.create_dir_with(path, &platform::folder_builder(mode))?;
        Ok(0)
    }

    pub fn unlinkat(&self, call: &Call<'_>) -> Result {
        let (dir, path) = inside(self.locate(call, 0)?)?;
        match call.arguments[2] {
            0 => dir.remove_file(path)?,
            AT_REMOVEDIR => dir.remove_dir(path)?,
            _ => return Err(EINVAL),
        }
        Ok(0)
    }

    pub fn renameat(&self, call: &Call<'_>) -> Result {
        let (old_dir, old) = inside(self.locate(call, 0)?)?;
        let (new_dir, new) = inside(self.locate(call, 2)?)?;
        old_dir.rename(old, new_dir, new)?;
        Ok(0)
    }

    pub fn chdir(&mut self, start: u64, path: &Path) -> Result {
        self.working_folder = self.folders.canonical(&self.absolute(start, path)?)?;
        Ok(0)
    }

    pub fn getcwd(&self, call: &mut Call<'_>) -> Result {
        let [address, size, ..] = call.arguments;
        let path = [self.working_folder.as_os_str().as_encoded_bytes(), &[0]].concat();
        if path.len() as u64 > size {
            return Err(ERANGE);
        }
        call.memory.write(address, &path)?;
        Ok(path.len() as u64)
    }

    pub fn getdents64(&self, call: &mut Call<'_>) -> Result {
        let [number, address, size, ..] = call.arguments;
        let Resource::Folder {
            file,
            entries,
            position,
            ..
        } = &mut self.descriptors.get(number)?.resource
        else {
            return Err(ENOTDIR);
        };
        if *position == 0 {
            *entries = list(&Dir::reopen_dir(file)?, call)?;
        }
        let mut length = 0;
        while let Some(entry) = entries.get(*position) {
            if length + entry.len() as u64 > size {
                return if length == 0 { Err(EINVAL) } else { Ok(length) };
            }
            call.memory.write(address.wrapping_add(length), entry)?;
            length += entry.len() as u64;
            *position += 1;
        }
        Ok(length)
    }
}

fn inside(location: Location<'_>) -> Result<(&Dir, PathBuf)> {
    match location {
        Location::Inside(dir, path) => Ok((dir, path)),
        Location::Above => Err(EACCES),
        Location::Outside => Err(ENOENT),
    }
}

/// A `struct linux_dirent64` for each entry of `dir`. The entry `..` shows `dir`'s own inode.
fn list(dir: &Dir, call: &Call<'_>) -> Result<Vec<Vec<u8>>> {
    let own = dir.dir_metadata()?;
    let mut named = vec![(".".into(), own.clone()), ("..".into(), own)];
    for entry in dir.entries()? {
        let name = entry?.file_name();
        // A file that has just been removed is not listed.
        named.extend(dir.symlink_metadata(&name).map(|it| (name, it)));
    }
    let entries = named.into_iter().zip(1..).map(|((name, metadata), next)| {
        let length = (19 + name.len() + 1).next_multiple_of(8);
        let kind = (platform::mode(&metadata) >> 12).into();
        let head = [
            (8, metadata.ino()),
            (8, next),
            (2, length as u64),
            (1, kind),
        ];
        let mut entry = [&call.model.encode(head), name.as_encoded_bytes()].concat();
        entry.resize(length, 0);
        entry
    });
    Ok(entries.collect())
}
