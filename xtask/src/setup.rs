//! `cargo xtask setup`: installs the outside tools and fetches the corpora.

use anyhow::{Context, Result};
use isagen_harness::corpus::{self, Program};
use isagen_harness::process::Run;
use isagen_harness::{cache, command, packages};

pub fn run() -> Result<()> {
    install_debian_packages().with_context(|| {
        let names = packages::DEBIAN.join(" ");
        format!(
            "could not install these Debian packages (Debian 12 has LLVM 22 in \
             bookworm-security): {names}"
        )
    })?;
    for program in Program::ALL {
        program.folder()?;
    }
    for fetch in [
        corpus::hexagon_builtins,
        packages::zig,
        packages::nvdisasm,
        packages::cuobjdump,
        packages::ptxas,
        packages::nvjpeg,
    ] {
        fetch()?;
    }
    println!("tools and corpora are in {}", cache::root()?.display());
    Ok(())
}

fn install_debian_packages() -> Result<()> {
    let mut missing = Vec::new();
    for package in packages::DEBIAN {
        let query = command!("dpkg-query", "-Wf", "${db:Status-Status}", package).attempt(b"")?;
        if query.stdout != b"installed" {
            missing.push(package);
        }
    }
    if missing.is_empty() {
        return Ok(());
    }
    let is_root = command!("id", "-u").text()?.trim() == "0";
    let apt = || {
        // `sudo` may refuse to set a variable itself.
        let mut apt = command!(if is_root { "env" } else { "sudo" });
        apt.args(["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"]);
        apt
    };
    apt().arg("update").show()?;
    let install = ["install", "-y", "--no-install-recommends"];
    apt().args(install).args(missing).show()
}
