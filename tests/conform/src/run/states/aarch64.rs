//! What the drawing of cases reads from the text of an AArch64 instruction.

/// The bits in each float that the register `name` holds in `text`; `None` if it holds no floats.
pub fn float_width(text: &str, name: &str) -> Option<u32> {
    let mnemonic = text.split(' ').next()?;
    (mnemonic.starts_with('f') || mnemonic.ends_with("cvtf")).then_some(())?;
    let lanes = match text.split_once(&format!(" {name}.")) {
        Some((_, arrangement)) => arrangement.trim_start_matches(|it: char| it.is_ascii_digit()),
        None => name.strip_suffix(|it: char| it.is_ascii_digit())?,
    };
    match lanes.chars().next()? {
        'h' => Some(16),
        's' => Some(32),
        'd' => Some(64),
        _ => None,
    }
}

/// The load after which `text` succeeds, if that is an exclusive store or a compare-and-swap.
pub fn preceding_load(text: &str) -> Option<String> {
    let (mnemonic, operands) = text.split_once(char::is_whitespace)?;
    let (registers, address) = operands.split_once(", [")?;
    let registers = Vec::from_iter(registers.split(", "));
    let size = ["b", "h"].into_iter().find(|it| mnemonic.ends_with(it));
    let size = size.unwrap_or_default();
    let is = |start: &str| mnemonic.replace("stlx", "stx").starts_with(start);
    let load = match registers[..] {
        [_, data] if is("stxr") => format!("ldxr{size} {}zr", &data[..1]),
        [_, data, _] if is("stxp") => {
            let spare = if address.starts_with("x17") { 16 } else { 17 };
            format!("ldxp {0}zr, {0}{spare}", &data[..1])
        }
        [expected, _] if is("cas") => format!("ldr{size} {expected}"),
        [low, high, _, _] if is("casp") => format!("ldp {low}, {high}"),
        _ => return None,
    };
    Some(format!("{load}, [{address}"))
}

/// Whether `text` loads a pair into one register, whose value the architecture then leaves open.
pub fn loads_twice(text: &str) -> bool {
    let words = Vec::from_iter(text.split_whitespace());
    matches!(words[..], [mnemonic, first, second, _, ..]
        if first == second && ["ldp", "ldnp", "ldpsw", "ldxp", "ldaxp"].contains(&mnemonic))
}
