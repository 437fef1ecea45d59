//! `isagen new`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use heck::{ToSnakeCase, ToUpperCamelCase};
use isagen_gen::{Description, Options};

use crate::failure::{Usage, show};

const MANIFEST: &str = include_str!("../templates/new/manifest.toml");
const DESCRIPTION: &str = include_str!("../templates/new/description.isa");
const LIBRARY: &str = include_str!("../templates/new/lib.rs.txt");

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make; its last part names the crate and the target
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// The checkout of isagen that the crate depends on [default: the one that built this program]
    #[arg(long, value_name = "FOLDER")]
    from: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let (folder, shown) = (&args.folder, args.folder.display());
    let package = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = package.to_snake_case();
    let description = DESCRIPTION.replacen("isa NAME", &format!("isa {name}"), 1);
    let is_name = package.starts_with(|first: char| first.is_ascii_alphabetic())
        && (package.chars()).all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
        && Description::parse("", &description, &Options::default()).is_ok();
    if !is_name {
        let rule = "use a letter, and then letters, digits, `-` and `_`";
        bail!(Usage(format!("`{shown}` cannot name a target; {rule}")));
    }

    let checkout = checkout(args.from)?;
    let path = |part| serde_json::to_string(&checkout.join(part));
    // A JSON string is also one of TOML.
    let manifest = MANIFEST.replace("PACKAGE", &package)
        + &format!("isagen-derive = {{ path = {} }}\n", path("gen/derive")?)
        + &format!("isagen-runtime = {{ path = {} }}\n", path("runtime")?);
    let item = name.to_upper_camel_case() + "Isa";
    let library = (LIBRARY.replace("@Item@", &item))
        .replace("@module@", &item.to_snake_case())
        .replace("@name@", &name);

    let is_free = fs::read_dir(folder).map_or(!folder.exists(), |mut it| it.next().is_none());
    ensure!(is_free, "{shown} already exists; name a new folder");
    let file = format!("{name}.isa");
    let write = || {
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join(".gitignore"), "/target\n")?;
        fs::write(folder.join(&file), description)?;
        fs::write(folder.join("src/lib.rs"), library)
    };
    write().with_context(|| format!("cannot write {shown}"))?;
    show(format_args!(
        "made {shown}; there, run `cargo test` or `isagen check {file}`"
    ));
    Ok(())
}

fn checkout(named: Option<PathBuf>) -> Result<PathBuf> {
    let built_in = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = named.unwrap_or_else(built_in);
    ensure!(
        folder.join("gen/derive/Cargo.toml").is_file(),
        "{} is not a checkout of isagen; name one with `--from`",
        folder.display()
    );
    Ok(folder.canonicalize()?)
}
