//! Reads from a cubin what the driver would load for one kernel.

use anyhow::{Context, Result, bail, ensure};
use object::{File, FileFlags, Object, ObjectSection, ObjectSymbol, RelocationTarget};

/// A kernel's code, and the memory that it starts with.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The number of the architecture, such as 90.
    pub architecture: u32,
    /// The instruction words. The kernel starts at the first.
    pub code: Vec<u8>,
    /// The size of a block's shared memory, with what the system keeps of it. Add to this for
    /// memory that the launch sizes.
    pub shared: usize,
    /// Each global variable's place in constant bank 4, and its bytes.
    pub variables: Vec<(usize, Vec<u8>)>,
    /// Constant bank 2, in which ptxas keeps some numbers.
    pub literals: Vec<u8>,
}

impl Kernel {
    /// The kernel of `cubin` that is called `name`.
    pub fn read(cubin: &[u8], name: &str) -> Result<Self> {
        let file = File::parse(cubin)?;
        let FileFlags::Elf { e_flags, .. } = file.flags() else {
            bail!("this is no cubin");
        };
        let section = |kind: &str| file.section_by_name(&format!("{kind}.{name}"));
        let code = section(".text").with_context(|| format!("no kernel `{name}`"))?;
        ensure!(
            code.relocations().next().is_none(),
            "the simulator lacks the relocations in the code of `{name}`"
        );
        let literals = section(".nv.constant2").map_or(Ok(&[][..]), |it| it.data())?;
        Ok(Self {
            architecture: e_flags.0 >> 8 & 0xff,
            code: code.data()?.to_vec(),
            shared: section(".nv.shared").map_or(0, |it| it.size() as usize),
            variables: variables(&file)?,
            literals: literals.to_vec(),
        })
    }
}

/// The value of [`Kernel::variables`].
fn variables(file: &File<'_>) -> Result<Vec<(usize, Vec<u8>)>> {
    let (bank, mut variables) = (file.section_by_name(".nv.constant4"), Vec::new());
    for (slot, relocation) in bank.iter().flat_map(|it| it.relocations()) {
        let RelocationTarget::Symbol(symbol) = relocation.target() else {
            continue;
        };
        let symbol = file.symbol_by_index(symbol)?;
        let section = symbol.section_index().context("an undefined variable")?;
        let data = file.section_by_index(section)?.data()?;
        let stated = data.get(symbol.address() as usize..).unwrap_or_default();
        let mut value = stated[..stated.len().min(symbol.size() as usize)].to_vec();
        value.resize(symbol.size() as usize, 0);
        variables.push((slot as usize, value));
    }
    Ok(variables)
}
