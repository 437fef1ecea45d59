//! System calls, one at a time, with the numbers and errors of Linux's own headers.

use std::fs;
use std::path::{Path, PathBuf};

use isagen_riscv::Riscv;
use isagen_run::linux::{Process, Setup};
use isagen_run::{Rights, Stop};

use crate::{BASE, Desk, ENTRY, RV64};

const MKDIRAT: u64 = 34;
const UNLINKAT: u64 = 35;
const RENAMEAT: u64 = 38;
const CHDIR: u64 = 49;
const OPENAT: u64 = 56;
const READ: u64 = 63;
const WRITE: u64 = 64;
const FSTATAT: u64 = 79;
const BRK: u64 = 214;
const MUNMAP: u64 = 215;
const MREMAP: u64 = 216;
const MMAP: u64 = 222;
const MPROTECT: u64 = 226;

const AT_FDCWD: u64 = -100_i64 as u64;
const O_RDWR_CREAT: u64 = 0o102;
const ENOENT: i64 = -2;
const ENOMEM: i64 = -12;
const EACCES: i64 = -13;
const EFAULT: i64 = -14;
const ENOSYS: i64 = -38;

const MEMORY: u64 = 8 << 20;
/// Room in the executable's zeros.
const BUFFER: u64 = BASE + 0x1000;

fn load(file: &[u8], folders: &[PathBuf]) -> Option<Process<'static>> {
    let setup = Setup {
        folders: folders.to_vec(),
        memory: MEMORY,
        ..Setup::default()
    };
    Process::from_elf(Riscv::cpu("rv64gc").unwrap().erased(), file, setup).ok()
}

/// A process that makes whatever call it is told to.
struct Caller(Process<'static>);

impl Caller {
    fn with(folders: &[PathBuf]) -> Self {
        Self(load(&RV64.executable("ecall"), folders).unwrap())
    }

    fn attempt(&mut self, number: u64, arguments: &[u64]) -> Result<i64, Stop> {
        let (emulator, info) = (&mut self.0.emulator, Riscv::cpu("").unwrap().info());
        let register = |index: usize| info.register(&format!("a{index}")).unwrap();
        for index in 0..6 {
            emulator.set_register(register(index), *arguments.get(index).unwrap_or(&0));
        }
        emulator.set_register(register(7), number);
        emulator.set_pc(ENTRY);
        self.0.step()?;
        Ok(self.0.emulator.register(register(0)) as i64)
    }

    fn call(&mut self, number: u64, arguments: &[u64]) -> i64 {
        self.attempt(number, arguments).unwrap()
    }

    /// Puts `path` in the `slot`th of several buffers, and gives its address.
    fn path(&mut self, slot: u64, path: &Path) -> u64 {
        let text = [path.as_os_str().as_encoded_bytes(), &[0]].concat();
        let address = BUFFER + 0x800 * (slot + 1);
        self.0.emulator.memory_mut().write(address, &text).unwrap();
        address
    }

    /// A call that starts with the working folder and a path.
    fn at(&mut self, number: u64, path: &Path, rest: &[u64]) -> i64 {
        let path = self.path(0, path);
        self.call(number, &[&[AT_FDCWD, path], rest].concat())
    }

    /// What the file at `path` holds, or the error from opening it.
    fn read(&mut self, path: &Path) -> Result<Vec<u8>, i64> {
        let file = self.at(OPENAT, path, &[]);
        let size = self.call(READ, &[u64::try_from(file).or(Err(file))?, BUFFER, 100]);
        let memory = self.0.emulator.memory();
        Ok(memory
            .bytes(BUFFER, size as u64, Rights::READ)
            .unwrap()
            .to_vec())
    }

    fn map(&mut self, size: u64) -> i64 {
        self.call(MMAP, &[0, size, 3, 0x22, u64::MAX])
    }

    fn byte(&self, address: u64) -> Option<u8> {
        Some(
            self.0
                .emulator
                .memory()
                .bytes(address, 1, Rights::READ)
                .ok()?[0],
        )
    }

    fn set_byte(&mut self, address: u64, byte: u8) -> bool {
        self.0.emulator.memory_mut().write(address, &[byte]).is_ok()
    }
}

/// A folder with `secret`, `box/file`, an empty `box/inner` and `other/file`.
fn folders() -> (Desk, PathBuf) {
    let desk = Desk::with(&[("secret", b"secret")]);
    let root = desk.0.path().canonicalize().unwrap();
    for folder in ["box/inner", "other"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    fs::write(root.join("box/file"), "box").unwrap();
    fs::write(root.join("other/file"), "other").unwrap();
    (desk, root)
}

#[test]
fn with_no_folder_no_file_exists() {
    let (_desk, root) = folders();
    let mut caller = Caller::with(&[]);
    assert_eq!(caller.read(&root.join("secret")), Err(ENOENT));
    assert_eq!(caller.read(Path::new("Cargo.toml")), Err(ENOENT));
    assert_eq!(caller.at(FSTATAT, &root, &[BUFFER]), ENOENT);
}

#[test]
fn dots_lead_only_to_granted_folders() {
    let (_desk, root) = folders();
    let mut caller = Caller::with(&[root.join("box"), root.join("other")]);
    for (path, expected) in [
        ("box/file", Ok("box")),
        ("box/inner/../file", Ok("box")),
        ("box/../other/./file", Ok("other")),
        ("secret", Err(ENOENT)),
        ("box/../secret", Err(ENOENT)),
        ("box/inner/../../secret", Err(EACCES)),
        ("boxes", Err(ENOENT)),
        ("box/..", Err(EACCES)),
    ] {
        assert_eq!(
            caller.read(&root.join(path)),
            expected.map(Vec::from),
            "{path}"
        );
    }

    let folder = caller.at(OPENAT, &root.join("box/inner"), &[]) as u64;
    let (file, secret) = (
        caller.path(0, "../file".as_ref()),
        caller.path(1, "../../secret".as_ref()),
    );
    assert!(caller.call(OPENAT, &[folder, file]) > 0);
    assert_eq!(caller.call(OPENAT, &[folder, secret]), EACCES);

    let above = caller.path(0, &root);
    assert_eq!(caller.call(CHDIR, &[above]), 0);
    assert_eq!(caller.read(Path::new("box/file")), Ok(b"box".to_vec()));
    assert_eq!(caller.read(Path::new("secret")), Err(ENOENT));
}

#[test]
fn nothing_outside_is_made_moved_or_removed() {
    let (_desk, root) = folders();
    let mut caller = Caller::with(&[root.join("box")]);
    for outside in ["", "box/..", "box/inner/../.."].map(|it| root.join(it)) {
        assert!(caller.at(OPENAT, &outside.join("new"), &[O_RDWR_CREAT, 0o600]) < 0);
        assert!(caller.at(MKDIRAT, &outside.join("new"), &[0o700]) < 0);
        assert!(caller.at(UNLINKAT, &outside.join("secret"), &[]) < 0);
        for [old, new] in [["box/file", "new"], ["secret", "box/new"], ["box", "new"]] {
            let new = caller.path(1, &outside.join(new));
            assert!(caller.at(RENAMEAT, &outside.join(old), &[AT_FDCWD, new]) < 0);
        }
    }
    assert!(!root.join("new").exists() && root.join("secret").exists());

    let file = caller.at(OPENAT, &root.join("box/new"), &[O_RDWR_CREAT, 0o600]) as u64;
    assert_eq!(caller.call(WRITE, &[file, BASE, 4]), 4);
    assert_eq!(fs::read(root.join("box/new")).unwrap(), b"\x7fELF");
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_only_within_its_folder() {
    let (_desk, root) = folders();
    let links = [
        ("near", "inner/../file".into()),
        ("up", "..".into()),
        ("far", root.join("secret")),
    ];
    for (name, target) in links.into_iter().chain([("dangling", "../new".into())]) {
        std::os::unix::fs::symlink::<PathBuf, _>(target, root.join("box").join(name)).unwrap();
    }
    let mut caller = Caller::with(&[root.join("box")]);
    assert_eq!(caller.read(&root.join("box/near")), Ok(b"box".to_vec()));
    for path in ["box/up/secret", "box/far", "box/dangling"].map(|it| root.join(it)) {
        assert_eq!(caller.read(&path), Err(EACCES));
        assert_eq!(caller.at(OPENAT, &path, &[O_RDWR_CREAT, 0o600]), EACCES);
        assert_eq!(caller.at(FSTATAT, &path, &[BUFFER]), EACCES);
    }
    assert!(!root.join("new").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn proc_stays_closed_when_it_is_granted() {
    let mut caller = Caller::with(&["/proc/self".into()]);
    assert_eq!(caller.read(Path::new("/proc/self/status")), Err(EACCES));
}

#[test]
fn there_is_no_network_and_no_other_process() {
    let mut caller = Caller::with(&[]);
    // `socket`, `clone`, `execve` and `symlinkat`.
    let numbers = [198, 220, 221, 36];
    assert_eq!(numbers.map(|it| caller.call(it, &[])), [ENOSYS; 4]);
    assert_eq!(caller.0.unserved_calls(), numbers);
}

#[test]
fn a_buffer_has_to_be_the_programs_own() {
    let mut caller = Caller::with(&[]);
    for buffer in [[0, 1], [BUFFER, MEMORY], [u64::MAX, 2], [BUFFER, u64::MAX]] {
        assert_eq!(caller.call(WRITE, &[1, buffer[0], buffer[1]]), EFAULT);
        assert_eq!(caller.call(READ, &[0, buffer[0], buffer[1]]), EFAULT);
    }
}

#[test]
fn memory_ends_at_the_cap_and_comes_back_as_zeros() {
    let mut caller = Caller::with(&[]);
    let heap = caller.call(BRK, &[]) as u64;
    assert_eq!(caller.call(BRK, &[heap + MEMORY]) as u64, heap);
    assert_eq!(caller.call(BRK, &[heap + 1]) as u64, heap + 1);
    assert_eq!(
        (caller.byte(heap), caller.byte(heap + 4096)),
        (Some(0), None)
    );

    // The stack takes an eighth, and the program and the gap below the stack a little more.
    let blocks = [0; 6].map(|_| caller.map(MEMORY / 8) as u64);
    assert_eq!(caller.map(MEMORY / 8), ENOMEM);
    assert!(blocks.iter().all(|&it| caller.set_byte(it, 7)));
    for block in [blocks[2], blocks[3]] {
        assert_eq!(caller.call(MUNMAP, &[block, MEMORY / 8]), 0);
    }
    assert_eq!(caller.byte(blocks[2]), None);
    assert_eq!(caller.call(MPROTECT, &[blocks[2], 1, 3]), ENOMEM);
    assert_eq!(caller.map(MEMORY / 4) as u64, blocks[3]);
    assert_eq!(
        (caller.byte(blocks[2]), caller.byte(blocks[1])),
        (Some(0), Some(7))
    );
}

#[test]
fn a_mapping_that_grows_keeps_its_bytes_and_its_rights() {
    let mut caller = Caller::with(&[]);
    let (_above, old) = (caller.map(4096), caller.map(4096) as u64);
    assert!(caller.set_byte(old + 5, 9));
    assert_eq!(caller.call(MPROTECT, &[old, 4096, 1]), 0);
    assert_eq!(caller.call(MREMAP, &[old, 4096, 8192, 0]), ENOMEM);
    let new = caller.call(MREMAP, &[old, 4096, 8192, 1]) as u64;
    assert_eq!(
        (caller.byte(new + 5), caller.byte(old + 5)),
        (Some(9), None)
    );
    assert!(caller.byte(new + 8191).is_some() && !caller.set_byte(new, 1));
}

#[test]
fn no_argument_makes_a_call_panic() {
    let values = [
        0,
        1,
        3,
        0x22,
        4096,
        BUFFER,
        1 << 32,
        1 << 63,
        u64::MAX - 4095,
        u64::MAX,
    ];
    let file = RV64.executable("ecall");
    // The calls that sleep are left out.
    let sleeps = [73, 98, 101, 115, 407, 414, 422];
    let mut random = fastrand::Rng::with_seed(1);
    for number in (0..450).filter(|it| !sleeps.contains(it)) {
        let mut caller = Caller(load(&file, &[]).unwrap());
        for _ in 0..200 {
            let arguments = [0; 6].map(|_| values[random.usize(..values.len())]);
            match caller.attempt(number, &arguments) {
                Ok(_) | Err(Stop::Exited(_) | Stop::Host(_)) => {}
                // The last call took the program's code away.
                Err(Stop::NotExecutable) => caller = Caller(load(&file, &[]).unwrap()),
                Err(stop) => panic!("{number} {arguments:x?}: {stop}"),
            }
        }
    }
}

#[test]
fn no_change_to_a_header_makes_the_loader_panic() {
    let good = RV64.executable("li a0, 5; li a7, 93; ecall");
    let mut still_right = 0;
    for (at, size) in (0..120).flat_map(|at| [(at, 1), (at, 8)]) {
        for byte in [0, 0x80, 0xff] {
            let mut file = good.clone();
            file[at..at + size].fill(byte);
            let stop = load(&file, &[]).map(|mut it| it.run(10));
            still_right += usize::from(stop == Some(Stop::Exited(5)));
        }
    }
    // Some fields, such as the physical address, mean nothing to a loader.
    assert!((24..700).contains(&still_right), "{still_right}");
}
