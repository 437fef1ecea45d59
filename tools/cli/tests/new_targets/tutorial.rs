//! Follows docs/tutorial.md in a folder outside the checkout.
//!
//! A block with a file name after its language is added to that file. In a `console` block, each
//! `$` line is run, and has to print the lines below it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use crate::{ISAGEN, checkout};

#[test]
fn every_command_prints_what_the_tutorial_says() {
    let tutorial = fs::read_to_string(checkout().join("docs/tutorial.md")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    // The versions that the workspace was built with are at hand without a network.
    fs::copy(
        checkout().join("Cargo.lock"),
        folder.path().join("Cargo.lock"),
    )
    .unwrap();
    let mut commands = 0;
    for block in tutorial.split("```").skip(1).step_by(2) {
        let (heading, body) = block.split_once('\n').unwrap();
        if let Some((_, name)) = heading.split_once(' ') {
            let checkout = format!("{}/", checkout().display());
            append(
                &folder.path().join(name),
                &body.replace("../isagen/", &checkout),
            );
            continue;
        }
        assert_eq!(heading, "console", "this block would not be tested");
        for step in format!("\n{}", body.trim_end()).split("\n$ ").skip(1) {
            let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
            let printed = run(folder.path(), command);
            assert!(printed.trim_end() == expected, "$ {command}\n{printed}");
            commands += 1;
        }
    }
    assert_eq!(commands, tutorial.matches("\n$ ").count());
}

fn append(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    writeln!(file, "{text}").unwrap();
}

/// Both outputs of a shell command.
fn run(folder: &Path, command: &str) -> String {
    let built = Path::new(ISAGEN).parent().unwrap().display();
    let output = Command::new("sh")
        .args(["-c", &format!("exec 2>&1; {command}")])
        .current_dir(folder)
        .env(
            "PATH",
            format!("{built}:{}", std::env::var("PATH").unwrap()),
        )
        .env(
            "CARGO_TARGET_DIR",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial"),
        )
        .env("CARGO_NET_OFFLINE", "true")
        .env("NO_COLOR", "1")
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}
