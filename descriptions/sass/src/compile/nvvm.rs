//! What NVVM's function attributes, and the older entries of `!nvvm.annotations`, say of a kernel.

use isagen_gpu::Refusal;

use crate::Bounds;
use crate::cubin::Bound;

/// Numbers between commas, as LLVM reads them.
fn numbers(value: &[u8]) -> Result<Vec<u32>, Refusal> {
    let number = |text: &str| match text.trim().strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.trim().parse().ok(),
    };
    let all = str::from_utf8(value).ok();
    let all = all.and_then(|it| it.split_terminator(',').map(number).collect());
    all.ok_or_else(|| format!("expected numbers, but found `{}`", value.escape_ascii()).into())
}

/// Whether an attribute or an annotation marks a kernel.
pub fn marks_kernel(key: &[u8], value: &[u8]) -> bool {
    key == b"nvvm.kernel" || key == b"kernel" && value != b"0"
}

/// Enters an attribute or an annotation in the `bounds` of a kernel for `architecture`. Gives false
/// for an unknown key.
pub fn apply(
    bounds: &mut Bounds,
    architecture: u32,
    key: &[u8],
    value: &[u8],
) -> Result<bool, Refusal> {
    let name = key.strip_prefix(b"nvvm.").unwrap_or(key);
    // An annotation gives one dimension of a shape: `maxntidx`, `cluster_dim_y`.
    let (name, dimension) = match name.split_last() {
        Some((letter @ b'x'..=b'z', rest @ (b"maxntid" | b"reqntid" | b"cluster_dim_"))) => (
            rest.strip_suffix(b"_").unwrap_or(rest),
            Some(usize::from(letter - b'x')),
        ),
        _ => (name, None),
    };
    let bound = match name {
        // A `grid_constant` parameter is never written, so a copy serves as well as the original.
        b"kernel" | b"grid_constant" => return Ok(true),
        b"maxntid" => Bound::Shape(&mut bounds.most_threads),
        b"reqntid" => Bound::Shape(&mut bounds.threads),
        b"minctasm" => Bound::Count(&mut bounds.least_blocks),
        b"maxnreg" => Bound::Count(&mut bounds.most_registers),
        b"maxclusterrank" | b"cluster_max_blocks" => {
            // Every launch meets this bound where there are no clusters, and 0 sets none.
            if numbers(value)? == [0] || architecture < 90 {
                return Ok(true);
            }
            Bound::Count(&mut bounds.most_cluster_blocks)
        }
        b"cluster_dim" => {
            bounds.explicit_cluster = !bounds.blocks_are_clusters;
            // Zeros leave the shape to the launch.
            if !value.is_empty() && numbers(value)?.iter().all(|&it| it == 0) {
                return Ok(true);
            }
            Bound::Shape(&mut bounds.cluster)
        }
        b"blocksareclusters" => {
            bounds.explicit_cluster = false;
            Bound::Flag(&mut bounds.blocks_are_clusters)
        }
        _ => return Ok(false),
    };
    let numbers = numbers(value)?;
    match (bound, dimension, &numbers[..]) {
        (Bound::Shape(shape), Some(at), &[size]) => shape.get_or_insert([1; 3])[at] = size,
        (bound, ..) => bound.set(&numbers)?,
    }
    Ok(true)
}
