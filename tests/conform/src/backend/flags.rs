//! clang's flags for code generation. One that changes llc's object has to change ours, or be
//! refused by name, or be listed here with the reason why it need do neither.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Result, ensure};
use isagen_harness::backend::{self, drivers};
use isagen_harness::command;
use isagen_harness::cross::Target::{Aarch64, HexagonMusl, Riscv64};
use isagen_harness::process::Run;
use isagen_harness::report::Tally;
use isagen_harness::workspace::isagen;

use super::{Options, ir};

/// The flags of all targets. Each is tried by itself after `-O2`. A `+` joins flags that work only
/// together.
const COMMON: &str = "-O0 -O1 -O3 -Os -Oz -g -gline-tables-only -fPIC -fpic -fno-pic \
    -fomit-frame-pointer -fno-omit-frame-pointer -fno-omit-frame-pointer+-momit-leaf-frame-pointer \
    -funwind-tables -fasynchronous-unwind-tables -fno-asynchronous-unwind-tables -fexceptions \
    -fstack-protector -fstack-protector-strong -fstack-protector-all -fstack-clash-protection \
    -fno-jump-tables -fno-optimize-sibling-calls -fno-plt -fcommon -fno-zero-initialized-in-bss \
    -fvisibility=hidden -fvisibility=protected -fPIC+-fno-semantic-interposition \
    -fPIC+-fsemantic-interposition -fPIC+-ftls-model=initial-exec -fPIC+-ftls-model=local-exec \
    -fPIC+-ftls-model=local-dynamic -fno-pic+-fno-direct-access-external-data \
    -fdirect-access-external-data -falign-functions=64 -ffunction-sections -fdata-sections \
    -ffast-math -fno-math-errno -ffp-contract=fast -ffp-contract=off -ffinite-math-only \
    -fno-signed-zeros -freciprocal-math -frounding-math -ffp-exception-behavior=strict \
    -fdenormal-fp-math=preserve-sign -fshort-enums -fshort-wchar -fsigned-char -funsigned-char \
    -fpack-struct -fwrapv -ftrapv -ftrap-function=fail -fno-builtin -ffreestanding \
    -fno-strict-aliasing -fno-delete-null-pointer-checks -fno-inline -fno-unroll-loops \
    -fkeep-static-consts -fmerge-all-constants -ftrivial-auto-var-init=zero -fno-ident \
    -frecord-command-line -pg -finstrument-functions -finstrument-functions-after-inlining \
    -finstrument-function-entry-bare -fprofile-instr-generate -fsanitize-coverage=trace-pc-guard \
    -fsanitize=signed-integer-overflow -fsanitize=array-bounds+-fsanitize-trap=all -fsanitize=kcfi \
    -fsplit-stack -fxray-instrument -mstackrealign -mstack-alignment=64 -mno-implicit-float \
    -mno-red-zone -mspeculative-load-hardening -fembed-bitcode -flto -Wframe-larger-than=100";

const RISCV: &str = "-march=rv64g -march=rv64gc_zba_zbb_zbs -march=rv64imac+-mabi=lp64 \
    -march=rv64ic+-mabi=lp64 -march=rva22u64 -march=rv64gc_zicond -mabi=lp64 -mabi=lp64f \
    -march=rv64emac+-mabi=lp64e -mcpu=sifive-u74 -mtune=sifive-7-series -mrelax -msave-restore \
    -mno-strict-align -msmall-data-limit=8+-fno-pic -fno-pic+-mcmodel=medany \
    -fno-pic+-mcmodel=large -ffixed-x18 -ffixed-x9 -ffixed-x6 -fpatchable-function-entry=4 \
    -fsanitize=shadow-call-stack -fsanitize=address \
    -fcf-protection=return+-march=rv64gc_zicfiss1p0+-menable-experimental-extensions \
    -fstack-protector-all+-mstack-protector-guard=tls+\
    -mstack-protector-guard-reg=tp+-mstack-protector-guard-offset=8";

const AARCH64: &str = "-march=armv8.2-a -march=armv9-a -mcpu=cortex-a53 -mcpu=cortex-a76 \
    -mcpu=neoverse-v2 -mtune=cortex-a55 -mno-outline-atomics -mstrict-align -ffixed-x18 \
    -ffixed-x20 -fcall-saved-x9 -fno-pic+-mcmodel=large+-ftls-model=local-exec -mcmodel=tiny \
    -mbranch-protection=none -mbranch-protection=bti -mbranch-protection=pac-ret \
    -mbranch-protection=standard -mharden-sls=all -mfix-cortex-a53-835769 -mtp=el1 \
    -fpatchable-function-entry=4 -ffixed-x18+-fsanitize=shadow-call-stack \
    -fstack-protector-all+-mstack-protector-guard=sysreg+\
    -mstack-protector-guard-reg=sp_el0+-mstack-protector-guard-offset=8";

const HEXAGON: &str = "-mv68 -mv73 -mv66 -mv67t -mhvx -mlong-calls -mno-packets -mno-memops \
    -mno-nvj -mno-nvs -mcabac -ffixed-r19";

/// The flags that may be refused, since they ask for something that the back end lacks.
const REFUSED: &str = "-frounding-math -ffp-exception-behavior=strict -ftrap-function=fail -pg \
    -finstrument-functions-after-inlining -finstrument-function-entry-bare \
    -fprofile-instr-generate -fsanitize=kcfi -fsanitize=shadow-call-stack -fsanitize=address \
    -fsplit-stack -fxray-instrument -mstackrealign -mstack-alignment=64 \
    -mspeculative-load-hardening -march=rv64ic -march=rv64emac -ffixed-x6 \
    -fpatchable-function-entry=4 -fcf-protection=return -mstack-protector-guard=tls \
    -mv67t -mlong-calls -mno-packets -mno-nvs -fcall-saved-x9 -mcmodel=tiny \
    -mbranch-protection=bti -mbranch-protection=pac-ret -mbranch-protection=standard \
    -mharden-sls=all -mfix-cortex-a53-835769 -mtp=el1 -mstack-protector-guard=sysreg";

/// The flags that change llc's object and may leave ours as it is.
const NO_EFFECT: &[(&str, &str)] = &[
    ("-g -gline-tables-only", "no debug information is written"),
    (
        "-fno-ident -frecord-command-line",
        "no note says how an object was made",
    ),
    (
        "-Os",
        "it is advice, and the back end has one way to compile",
    ),
    ("-fno-builtin", "no call is ever replaced by an instruction"),
    (
        "-mno-memops",
        "no instruction that changes memory in place is ever selected",
    ),
    ("-mno-outline-atomics", "atomic updates are always inline"),
    (
        "-fno-plt",
        "a call reaches the same function through the linkage table",
    ),
    (
        "-march=rv64gc_zicond -mno-strict-align -mrelax -msave-restore",
        "each allows shorter code, and the longer is still right",
    ),
];

pub fn check(options: &Options) -> Result<String> {
    let (mut tally, source) = (Tally::default(), drivers().join("flags.c"));
    let excused: BTreeSet<_> = NO_EFFECT.iter().flat_map(|it| it.0.split(' ')).collect();
    let (mut needless, mut refused) = (excused.clone(), 0);
    let all = [(Riscv64, RISCV), (HexagonMusl, HEXAGON), (Aarch64, AARCH64)];
    for (target, own) in all
        .into_iter()
        .filter(|it| super::targets(options).contains(&it.0))
    {
        let objects = |flags: &str| {
            let flags: Vec<_> = ["-O2"]
                .into_iter()
                .chain(flags.split_terminator('+'))
                .collect();
            let module = ir(target, &source, &flags)?;
            let theirs = backend::theirs_as_asked(&module)?;
            let ours = command!(isagen()?, "compile", "--isa", target.isa(), "-felf", module)
                .arg("--verify")
                .attempt(b"")?;
            anyhow::Ok((fs::read(theirs)?, ours))
        };
        let (their_base, our_base) = objects("")?;
        ensure!(our_base.status.success(), "flags.c is refused with no flag");
        let flags = COMMON.split(' ').chain(own.split(' '));
        for flag in flags.step_by(if options.quick { 8 } else { 1 }) {
            let (theirs, ours) = objects(flag)?;
            let message = String::from_utf8_lossy(&ours.stderr);
            let passed = match ours.status.code() {
                Some(0) if theirs != their_base && ours.stdout == our_base.stdout => {
                    needless.remove(flag);
                    excused.contains(flag)
                }
                Some(0) => true,
                Some(1) => {
                    refused += 1;
                    let mut may_be = REFUSED.split(' ');
                    let may_be = may_be.any(|listed| flag.split('+').any(|it| it == listed));
                    may_be && message.contains(".ll:") && message.contains('`')
                }
                _ => false,
            };
            tally.case(passed, || {
                format!(
                    "{flag} on {} is neither obeyed, nor listed and refused by name. {message}",
                    target.name()
                )
            });
        }
    }
    let agreed = tally.finish("flags")?;
    ensure!(
        options.quick || std::env::var_os("BACKEND_TARGETS").is_some() || needless.is_empty(),
        "these need no excuse: {needless:?}"
    );
    Ok(format!("{agreed}, {refused} of them by a refusal"))
}
