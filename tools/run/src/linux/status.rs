//! What `stat` says of a file, in the layouts of Linux.

use cap_fs_ext::MetadataExt;
use cap_std::fs::Metadata;
use cap_std::time::SystemTime;

use super::call::{Call, Result};
use super::kernel::USER;
use super::platform;

const BLOCK_SIZE: u64 = 4096;

/// The facts about a file. Every file seems to be the program's own.
#[derive(Default)]
pub struct Status {
    device: u64,
    inode: u64,
    /// The file's type and permissions.
    pub mode: u64,
    links: u64,
    size: u64,
    /// The seconds and nanoseconds of its last access and of its last change.
    times: [(u64, u64); 2],
}

impl Status {
    pub fn of(metadata: &Metadata) -> Self {
        let since_1970 = |time: std::io::Result<SystemTime>| {
            let time = time.ok()?.into_std();
            let time = time.duration_since(std::time::UNIX_EPOCH).ok()?;
            Some((time.as_secs(), time.subsec_nanos().into()))
        };
        let times = [metadata.accessed(), metadata.modified()];
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            mode: platform::mode(metadata).into(),
            links: metadata.nlink(),
            size: metadata.len(),
            times: times.map(|it| since_1970(it).unwrap_or_default()),
        }
    }

    /// A terminal, or else a pipe.
    pub fn of_stream(is_terminal: bool) -> Self {
        Self::with_mode(if is_terminal { 0o020_600 } else { 0o010_600 })
    }

    /// A folder that a path may only pass through.
    pub fn of_closed_folder() -> Self {
        Self::with_mode(0o040_111)
    }

    fn with_mode(mode: u64) -> Self {
        Self {
            mode,
            links: 1,
            ..Self::default()
        }
    }

    /// Writes a `struct stat`, or for a 32-bit program, a `struct stat64`.
    pub fn put_stat(&self, call: &mut Call<'_>, address: u64) -> Result {
        let (word, [accessed, changed]) = (call.model.word, self.times);
        let identity = [
            (8, self.device),
            (8, self.inode),
            (4, self.mode),
            (4, self.links),
        ];
        let owners = [(4, USER), (4, USER), (16, 0)];
        let blocks = self.size.div_ceil(512);
        let sizes = [(8, self.size), (4, BLOCK_SIZE), (4, 0), (8, blocks)];
        let times = [accessed, changed, changed].map(|it| [(word, it.0), (word, it.1)]);
        let fields = [
            &identity[..],
            &owners,
            &sizes,
            times.as_flattened(),
            &[(8, 0)],
        ];
        call.put(address, fields.concat())
    }

    /// Writes a `struct statx`.
    pub fn put_statx(&self, call: &mut Call<'_>, address: u64) -> Result {
        const BASIC_FIELDS: u64 = 0x7ff;
        let ([accessed, changed], device) = (self.times, self.device);
        let head = [(4, BASIC_FIELDS), (4, BLOCK_SIZE), (8, 0), (4, self.links)];
        let owners = [(4, USER), (4, USER), (2, self.mode), (2, 0)];
        let blocks = self.size.div_ceil(512);
        let sizes = [(8, self.inode), (8, self.size), (8, blocks), (8, 0)];
        let times = [accessed, (0, 0), changed, changed].map(|it| [(8, it.0), (4, it.1), (4, 0)]);
        // The device's major and minor numbers, which C libraries interleave again.
        let major = device >> 32 & 0xffff_f000 | device >> 8 & 0xfff;
        let minor = device >> 12 & 0xffff_ff00 | device & 0xff;
        let tail = [(8, 0), (4, major), (4, minor), (112, 0)];
        let fields = [&head[..], &owners, &sizes, times.as_flattened(), &tail];
        call.put(address, fields.concat())
    }
}
