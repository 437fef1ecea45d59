//! Cubins from NVIDIA's libraries, and the words in them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::{cache, command, packages, workspace};
use object::{Object, ObjectSection};

/// The cubins that `library` holds for `cpu`, with or without its `a`.
pub fn cubins(library: &Path, cpu: &str) -> Result<Vec<PathBuf>> {
    let folder = cache::entry(&format!("sass/{}", cache::digest(library)), |folder| {
        fs::create_dir(folder)?;
        command!(packages::cuobjdump()?, "-xelf", "all", library)
            .current_dir(folder)
            .run()
    })?;
    let cpu = cpu.trim_end_matches('a');
    let mut files = workspace::files(&folder, &format!(".{cpu}.cubin"))?;
    files.extend(workspace::files(&folder, &format!(".{cpu}a.cubin"))?);
    Ok(files)
}

/// The code of all kernels in `cubins`, one after another.
pub fn code(cubins: &[PathBuf]) -> Result<Vec<u8>> {
    let mut code = Vec::new();
    for path in cubins {
        for section in object::File::parse(&*fs::read(path)?)?.sections() {
            if section.name()?.starts_with(".text.") {
                code.extend_from_slice(section.data()?);
            }
        }
    }
    Ok(code)
}

/// The words of `code`.
pub fn words(code: &[u8]) -> impl Iterator<Item = u128> {
    code.as_chunks()
        .0
        .iter()
        .map(|word| u128::from_le_bytes(*word))
}
