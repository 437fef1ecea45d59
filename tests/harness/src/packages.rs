//! The outside tools and sources, each at a pinned version and fetched by its registry's client.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::process::Run;
use crate::{cache, command, workspace};

/// The Debian packages that the checks and benchmarks use.
pub const DEBIAN: &[&str] = &[
    "cc65",
    "chromium",
    "clang-22",
    "csmith",
    "gdb-multiarch",
    "git",
    "libc6-dev-armhf-cross",
    "libc6-dev-riscv64-cross",
    "libcsmith-dev",
    "libgcc-12-dev-riscv64-cross",
    "libstdc++-12-dev-arm64-cross",
    "libstdc++-12-dev-riscv64-cross",
    "lld-22",
    "llvm-22",
    "python3-pip",
    "qemu-user",
    "z3",
];

/// The folder of a published crate's source.
pub fn crate_source(name: &str, version: &str) -> Result<PathBuf> {
    cache::entry(&format!("crates/{name}-{version}"), |out| {
        let fetch = out.with_file_name("fetch");
        fs::create_dir_all(&fetch)?;
        let manifest = format!(
            "[workspace]\n[package]\nname = 'fetch'\nedition = '2021'\n[lib]\npath = 'lib.rs'\n\
             [dependencies]\n{name} = {{ version = '={version}', default-features = false }}\n"
        );
        fs::write(fetch.join("Cargo.toml"), manifest)?;
        workspace::cargo().arg("vendor").current_dir(&fetch).run()?;
        Ok(fs::rename(fetch.join("vendor").join(name), out)?)
    })
}

/// The folder into which a Python wheel is unpacked, without its dependencies.
pub fn wheel(name: &str, version: &str) -> Result<PathBuf> {
    cache::entry(&format!("wheels/{name}-{version}"), |out| {
        command!("python3", "-m", "pip", "install", "--target", out)
            .args(["--no-deps", "--no-compile", "--only-binary=:all:"])
            .arg(format!("{name}=={version}"))
            .run()
    })
}

/// The folder that holds `zig` and its `lib`, which has a musl for Hexagon.
pub fn zig() -> Result<PathBuf> {
    Ok(wheel("ziglang", "0.17.1")?.join("ziglang"))
}

/// NVIDIA's disassembler.
pub fn nvdisasm() -> Result<PathBuf> {
    nvidia("nvidia-cuda-nvdisasm", "13.4.92", "bin/nvdisasm")
}

/// NVIDIA's reader of cubins and fat binaries.
pub fn cuobjdump() -> Result<PathBuf> {
    nvidia("nvidia-cuda-cuobjdump", "13.4.92", "bin/cuobjdump")
}

/// NVIDIA's compiler from PTX to SASS.
pub fn ptxas() -> Result<PathBuf> {
    nvidia("nvidia-cuda-nvcc", "13.0.88", "bin/ptxas")
}

/// The nvJPEG library: 66,000 words of SASS for each architecture.
pub fn nvjpeg() -> Result<PathBuf> {
    nvidia("nvidia-nvjpeg", "13.3.2.43", "lib/libnvjpeg.so.13")
}

/// The folder of cuBLAS and cuBLASLt. It is a 400 MB download, which `setup` leaves out.
pub fn cublas() -> Result<PathBuf> {
    nvidia("nvidia-cublas", "13.11.0.59", "lib")
}

fn nvidia(name: &str, version: &str, file: &str) -> Result<PathBuf> {
    Ok(wheel(name, version)?.join("nvidia/cu13").join(file))
}
