//! One module of IR, built for the CPU, by `isagen compile`, and by llc and ptxas.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use isagen_harness::process::Run;
use isagen_harness::{cache, command, packages, workspace};

use super::listing::Listing;
use super::values::Case;

/// What turns IR into a cubin.
#[derive(Clone, Copy, PartialEq)]
pub enum Compiler {
    /// `isagen compile`.
    Ours,
    /// llc, and then ptxas.
    Ptxas,
}

/// A file of IR, and launches of its kernels.
pub struct Module {
    /// The file of IR.
    pub ir: PathBuf,
    /// The launches of the file's kernels.
    pub cases: Vec<Case>,
}

fn drivers() -> PathBuf {
    workspace::root().join("tests/drivers/kernels")
}

/// The text of a file in `tests/drivers/kernels`.
pub fn driver(name: &str) -> Result<String> {
    Ok(fs::read_to_string(drivers().join(name))?)
}

/// The command that turns IR into PTX for `sm_CPU`.
pub fn llc(cpu: u32, ir: &Path, ptx: &Path) -> Command {
    command!(
        "llc-22",
        "-mtriple=nvptx64-nvidia-cuda",
        format!("-mcpu=sm_{cpu}"),
        "-mattr=+ptx90",
        "-O2",
        ir,
        "-o",
        ptx
    )
}

/// The command that turns PTX into a cubin for `sm_CPU`.
pub fn ptxas(cpu: u32, ptx: &Path, cubin: &Path) -> Result<Command> {
    Ok(command!(
        packages::ptxas()?,
        format!("-arch=sm_{cpu}"),
        ptx,
        "-o",
        cubin
    ))
}

/// The `isagen` command that turns IR into a cubin for `sm_CPU`.
pub fn compile(isagen: &Path, cpu: u32, ir: &Path, cubin: &Path) -> Command {
    command!(
        isagen,
        "compile",
        "--isa",
        "sass",
        "--cpu",
        format!("sm_{cpu}"),
        ir,
        "-o",
        cubin
    )
}

impl Module {
    /// Writes `ir` to a scratch folder.
    pub fn of_ir(name: &str, ir: &str, cases: Vec<Case>) -> Result<Self> {
        let path = workspace::scratch(&format!("kernels-{name}"))?.join(format!("{name}.ll"));
        fs::write(&path, ir)?;
        Ok(Self { ir: path, cases })
    }

    /// What clang makes of CUDA C.
    pub fn of_cuda(name: &str, source: &str, cases: Vec<Case>) -> Result<Self> {
        let key = cache::digest((source, driver("cuda.h")?));
        let ir = cache::entry(&format!("kernels/{key}.ll"), |ir| {
            command!(
                "clang-22",
                "-x",
                "cuda",
                "--cuda-device-only",
                "--cuda-gpu-arch=sm_80",
                "-I",
                drivers()
            )
            .args([
                "--cuda-feature=+ptx80",
                "-nocudainc",
                "-nocudalib",
                "-O2",
                "-S",
                "-emit-llvm",
            ])
            .args(["-fno-vectorize", "-fno-slp-vectorize", "-", "-o"])
            .arg(ir)
            .pipe(source.as_bytes())
            .map(drop)
        })?;
        Self::of_ir(
            name,
            &fs::read_to_string(ir)?.replace("\"target-cpu\"=\"sm_80\"", ""),
            cases,
        )
    }

    /// Compiles the module for `sm_CPU`, and gives the cubin's path.
    pub fn cubin(&self, compiler: Compiler, cpu: u32) -> Result<PathBuf> {
        if compiler == Compiler::Ours {
            let cubin = self.ir.with_extension(format!("sm_{cpu}.cubin"));
            compile(workspace::isagen()?, cpu, &self.ir, &cubin).run()?;
            return Ok(cubin);
        }
        let key = cache::digest(fs::read(&self.ir)?);
        cache::entry(&format!("kernels/{key}.sm_{cpu}.cubin"), |cubin| {
            let ptx = cubin.with_extension("ptx");
            llc(cpu, &self.ir, &ptx).run()?;
            ptxas(cpu, &ptx, cubin)?.run()
        })
    }

    /// llc's code for this machine, linked with `cpu.c` and `front`, which launches it.
    fn linked_for_cpu(&self, front: &str, flags: &[&str]) -> Result<PathBuf> {
        let device = fs::read_to_string(&self.ir)?;
        let lines = device.lines().filter(|line| !line.starts_with("target "));
        let ir = lines
            .collect::<Vec<_>>()
            .join("\n")
            .replace("ptx_kernel ", "");
        let ir = ir
            .replace("@llvm.nvvm.", "@nvvm.")
            .replace("\"target-features\"", "\"device-features\"");
        let sources = [front, "cpu.c", "launch.h"].map(|name| driver(name).ok());
        cache::entry(
            &format!("kernels/{}", cache::digest((&ir, sources))),
            |program| {
                let object = program.with_extension("o");
                command!(
                    "llc-22",
                    "-O1",
                    "-relocation-model=pic",
                    "-filetype=obj",
                    "-o",
                    object
                )
                .pipe(ir.as_bytes())?;
                command!("clang-22", "-O1", "-w", "-D_GNU_SOURCE", "-o", program)
                    .args(flags)
                    .args([drivers().join(front), drivers().join("cpu.c"), object])
                    .args(["-ldl", "-lm"])
                    .run()
            },
        )
    }

    /// A library that stands in for NVIDIA's driver, and runs this module's kernels on the CPU.
    pub fn mock_driver(&self) -> Result<PathBuf> {
        self.linked_for_cpu("mock_driver.c", &["-shared", "-fPIC"])
    }

    /// The output of each case, from llc's code for this machine.
    pub fn on_cpu(&self) -> Result<Vec<Vec<u8>>> {
        let program = self.linked_for_cpu("main.c", &["-rdynamic"])?;
        let run = |Case { launch, .. }: &Case| {
            let sizes = [
                launch.blocks as usize,
                launch.threads as usize,
                launch.output,
            ];
            command!(&program, &launch.kernel)
                .args(sizes.map(|it| it.to_string()))
                .pipe(&[&launch.rest[..], &launch.input].concat())
        };
        self.cases.iter().map(run).collect()
    }
}

/// What nvdisasm prints of a cubin.
pub fn listing(cubin: &Path) -> Result<Listing> {
    let key = cache::digest(fs::read(cubin)?);
    let text = cache::entry(&format!("kernels/{key}.txt"), |path| {
        Ok(fs::write(
            path,
            command!(packages::nvdisasm()?, "-c", cubin).text()?,
        )?)
    })?;
    Ok(Listing::new(&fs::read_to_string(text)?))
}
