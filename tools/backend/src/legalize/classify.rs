//! Which of LLVM's intrinsic functions can be lowered, and the types that each takes.

use super::Lowerer;
use crate::ir::{self, Binary, Compare, TypeId};
use crate::mir::graph::Op;
use smallvec::SmallVec;

/// An intrinsic function, or a family of them that is lowered alike.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intrinsic {
    /// A hint that needs no code.
    Nothing,
    /// Returns its first argument.
    Same,
    /// Returns this number.
    Number(i64),
    ObjectSize,
    Trap,
    DebugTrap,
    /// `memcpy` or `memmove`.
    Copy(&'static str),
    Fill,
    /// `memcpy.inline`, which may not call the C library.
    CopyInline,
    /// `memset.inline`, which may not call the C library.
    FillInline,
    /// An integer minimum or maximum: the operator, and the comparison by which the first operand
    /// wins.
    Extreme(Op, Compare),
    Abs,
    Count(Op),
    Reverse(Op),
    Funnel(Op),
    /// Such as `sadd.with.overflow`: the operation, and whether it is signed.
    Overflow(Binary, bool),
    /// Such as `sadd.sat`: the operation, and whether it is signed.
    Saturate(Binary, bool),
    /// `scmp` or `ucmp`, by the comparison that gives 1.
    Order(Compare),
    /// An operator, if there is one, and the C function.
    Math(Option<Op>, &'static str),
    /// A C function from a float to an integer.
    Round(&'static str),
    /// A C function of a float and an integer.
    Scale(&'static str),
    Frexp,
    Modf,
    Sincos,
    Class,
    /// `minimum` or `maximum`, by the outcome for which the first operand wins.
    FloatExtreme(u8),
    Canonical,
    /// `llvm.convert.to.fp16` and its opposite, where an integer holds the `half`.
    ToHalf,
    FromHalf,
    /// A saturating conversion to a signed or unsigned integer.
    Clamp(bool),
    /// An operator that only some descriptions declare.
    Declared(Op),
    ClearCache,
    VaStart,
    VaCopy,
    FrameAddress,
    ReturnAddress,
    StackSave,
    StackRestore,
    LoadRelative,
    Mask,
}

/// The intrinsics that are calls of the C function of their name, on one float.
const UNARY_MATH: &str = "floor ceil trunc rint nearbyint round roundeven sin cos tan asin acos \
    atan sinh cosh tanh exp exp2 exp10 log log2 log10 cbrt erf erfc";

/// The intrinsic named after `llvm.`, and its signature.
///
/// A signature is the result and then the parameters: `i` is one integer type and `f` one float
/// type throughout, `n` is any integer, `b` is `i1`, `p` is `ptr`, `v` is `void`, `s` is the same
/// as the result, `*` is anything from there on, and `2` is a structure of the two that follow.
pub fn classify(name: &[u8]) -> Option<(Intrinsic, &'static str)> {
    use Intrinsic::*;
    let mut words = std::str::from_utf8(name).ok()?.split('.');
    let (first, second) = (words.next()?, words.next().unwrap_or_default());
    let arithmetic = || {
        let op = crate::llvm::binary(first.get(1..)?.as_bytes())?;
        let known =
            matches!(op, Binary::Add | Binary::Sub | Binary::Mul) && first.starts_with(['s', 'u']);
        known.then_some((op, first.starts_with('s')))
    };
    Some(match (first, second) {
        ("lifetime" | "assume" | "dbg" | "prefetch" | "donothing" | "sideeffect" | "va_end", _)
        | ("experimental", "noalias")
        | ("var", "annotation")
        | ("fake", "use")
        | ("invariant", "end") => (Nothing, "v*"),
        ("expect" | "annotation" | "threadlocal" | "arithmetic", _)
        | ("ptr", "annotation")
        | ("launder" | "strip", "invariant") => (Same, "ss*"),
        ("invariant", "start") => (Number(0), "p*"),
        ("is", "constant") => (Number(0), "b*"),
        ("objectsize", _) => (ObjectSize, "npb*"),
        ("trap" | "ubsantrap", _) => (Trap, "v*"),
        ("debugtrap", _) => (DebugTrap, "v"),
        ("memcpy" | "memmove" | "memset", "element" | "pattern") => return None,
        ("memcpy", "inline") => (CopyInline, "vppn*"),
        ("memset", "inline") => (FillInline, "vpnn*"),
        ("memcpy", _) => (Copy("memcpy"), "vppn*"),
        ("memmove", _) => (Copy("memmove"), "vppn*"),
        ("memset", _) => (Fill, "vpnn*"),
        ("smin", _) => (Extreme(Op::Smin, Compare::SLT), "iii"),
        ("smax", _) => (Extreme(Op::Smax, Compare::SGT), "iii"),
        ("umin", _) => (Extreme(Op::Umin, Compare::ULT), "iii"),
        ("umax", _) => (Extreme(Op::Umax, Compare::UGT), "iii"),
        ("abs", _) => (Abs, "iib"),
        ("ctpop", _) => (Count(Op::Ctpop), "ii"),
        ("ctlz", _) => (Count(Op::Ctlz), "iib"),
        ("cttz", _) => (Count(Op::Cttz), "iib"),
        ("bswap", _) => (Reverse(Op::Bswap), "ii"),
        ("bitreverse", _) => (Reverse(Op::Bitreverse), "ii"),
        ("fshl", _) => (Funnel(Op::Rotl), "iiii"),
        ("fshr", _) => (Funnel(Op::Rotr), "iiii"),
        ("scmp", _) => (Order(Compare::SGT), "nii"),
        ("ucmp", _) => (Order(Compare::UGT), "nii"),
        ("fptosi" | "fptoui", "sat") => (Clamp(first == "fptosi"), "nf"),
        ("sshl" | "ushl", "sat") => (Saturate(Binary::Shl, first == "sshl"), "iii"),
        (_, "with") => arithmetic().map(|(op, signed)| (Overflow(op, signed), "2ibii"))?,
        (_, "sat") => arithmetic().map(|(op, signed)| (Saturate(op, signed), "iii"))?,
        ("fabs", _) => (Math(Some(Op::Fabs), "fabs"), "ff"),
        ("sqrt", _) => (Math(Some(Op::Sqrt), "sqrt"), "ff"),
        ("minnum" | "minimumnum", _) => (Math(Some(Op::Minnum), "fmin"), "fff"),
        ("maxnum" | "maximumnum", _) => (Math(Some(Op::Maxnum), "fmax"), "fff"),
        ("minimum", _) => (FloatExtreme(Compare::LESS), "fff"),
        ("maximum", _) => (FloatExtreme(Compare::GREATER), "fff"),
        ("convert", "to") if words.next() == Some("fp16") => (ToHalf, "nf"),
        ("convert", "from") if words.next() == Some("fp16") => (FromHalf, "fn"),
        ("canonicalize", _) => (Canonical, "ff"),
        ("thread", "pointer") => (Declared(Op::ThreadPointer), "p"),
        ("get", "rounding") | ("flt", "rounds") => (Declared(Op::RoundingMode), "n"),
        ("clear_cache", _) => (ClearCache, "vpp"),
        ("allow", "runtime" | "ubsan") => (Number(1), "b*"),
        ("copysign", _) => (Math(Some(Op::Copysign), "copysign"), "fff"),
        ("fma", _) => (Math(Some(Op::Fma), "fma"), "ffff"),
        ("fmuladd", _) => (Math(Some(Op::Fmuladd), "fma"), "ffff"),
        ("pow", _) => (Math(None, "pow"), "fff"),
        ("atan2", _) => (Math(None, "atan2"), "fff"),
        ("lround" | "llround", _) => (Round("llround"), "nf"),
        ("lrint" | "llrint", _) => (Round("llrint"), "nf"),
        ("ldexp", _) => (Scale("ldexp"), "ffn"),
        ("powi", _) => (Scale("__powi"), "ffn"),
        ("frexp", _) => (Frexp, "2fnf"),
        ("modf", _) => (Modf, "2fff"),
        ("sincos", _) => (Sincos, "2fff"),
        ("is", "fpclass") => (Class, "bfn"),
        ("va_start", _) => (VaStart, "vp"),
        ("va_copy", _) => (VaCopy, "vpp"),
        ("frameaddress", _) => (FrameAddress, "pn"),
        ("returnaddress", _) => (ReturnAddress, "pn"),
        ("stacksave", _) => (StackSave, "p"),
        ("stackrestore", _) => (StackRestore, "vp"),
        ("load", "relative") => (LoadRelative, "ppn"),
        ("ptrmask", _) => (Mask, "ppn"),
        _ => (
            Math(None, UNARY_MATH.split(' ').find(|&it| it == first)?),
            "ff",
        ),
    })
}

impl Lowerer<'_, '_> {
    /// Whether the call `inst` with these `arguments` fits a signature of [`classify`].
    pub fn has_signature(&self, inst: &ir::Inst, arguments: &[u32], signature: &str) -> bool {
        let types = &self.module.types;
        let (letters, results) = match signature.strip_prefix('2') {
            Some(_) if types.count(inst.ty) != Some(2) => return false,
            Some(rest) => (rest, types.members(inst.ty).map(|it| it.0).collect()),
            None => (signature, SmallVec::<[_; 2]>::from_slice(&[inst.ty])),
        };
        let arguments = arguments.iter().map(|&value| self.function.ty(value));
        let mut found = results.into_iter().chain(arguments);
        let (mut integer, mut float) = (None, None);
        for letter in letters.bytes() {
            let fits = match (letter, found.next()) {
                (b'*', _) => return true,
                (b'i', Some(ty)) => types.is_int(ty) && *integer.get_or_insert(ty) == ty,
                (b'f', Some(ty)) => types.is_float(ty) && *float.get_or_insert(ty) == ty,
                (b'n', Some(ty)) => types.is_int(ty),
                (b'b', Some(ty)) => ty == TypeId::I1,
                (b'p', Some(ty)) => types.space(ty).is_some(),
                (b'v', Some(ty)) => ty == TypeId::VOID,
                (_, ty) => ty == Some(inst.ty),
            };
            if !fits {
                return false;
            }
        }
        found.next().is_none()
    }
}
