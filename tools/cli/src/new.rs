//! `isagen new`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use heck::{ToSnakeCase, ToUpperCamelCase};
use isagen_gen::{Description, Options};

use crate::failure::{Usage, show};
use crate::staging::{self, Staging};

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

    let manifest = MANIFEST.replace("PACKAGE", &package) + &dependencies(args.from)?;
    let item = name.to_upper_camel_case() + "Isa";
    let library = (LIBRARY.replace("@Item@", &item))
        .replace("@module@", &item.to_snake_case())
        .replace("@name@", &name);

    let is_free = staging::is_free(folder);
    ensure!(is_free, "{shown} already exists; name a new folder");
    let (file, mut files) = (format!("{name}.isa"), Staging::new(folder));
    files.add("Cargo.toml", &manifest);
    files.add(".gitignore", "/target\n");
    files.add(&file, &description);
    files.add("src/lib.rs", &library);
    files.commit()?;
    let advice = format!("there, run `cargo test` or `isagen check {file}`");
    show(format_args!("made {shown}; {advice}"));
    Ok(())
}

/// The manifest's lines for the derive and the runtime. A command that was built from a package has
/// no checkout, and names its own version.
fn dependencies(named: Option<PathBuf>) -> Result<String> {
    let is_checkout = |folder: &PathBuf| folder.join("gen/derive/Cargo.toml").is_file();
    if let Some(folder) = named.as_ref().filter(|it| !is_checkout(it)) {
        bail!("{} is not a checkout of isagen", folder.display());
    }
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let checkout = named.or(Some(built_in).filter(is_checkout));
    // A JSON string is also one of TOML.
    let source = |part: &str| match &checkout {
        Some(folder) => {
            let path = serde_json::to_string(&folder.canonicalize()?.join(part))?;
            anyhow::Ok(format!("{{ path = {path} }}"))
        }
        None => Ok(serde_json::to_string(env!("CARGO_PKG_VERSION"))?),
    };
    let (derive, runtime) = (source("gen/derive")?, source("runtime")?);
    Ok(format!(
        "isagen-derive = {derive}\nisagen-runtime = {runtime}\n"
    ))
}
