//! The program behind `cargo xtask gpu-bundle`.

use std::process::ExitCode;

use isagen_conform::sass::bundle;
use isagen_harness::{report, workspace};

fn main() -> ExitCode {
    let folder = workspace::target().join("gpu-bundle");
    report::exit(bundle::write(&folder).map(|summary| {
        println!("wrote {}: {summary}", folder.display());
        println!("Copy it to a machine with an sm_90 GPU, and run `python3 run.py` there.");
    }))
}
