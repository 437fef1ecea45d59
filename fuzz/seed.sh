#!/usr/bin/env bash
# Fills fuzz/corpus from files in the repository. $ISAGEN may name a built command.
set -euo pipefail
cd "$(dirname "$0")/.."
isagen() { ${ISAGEN:-cargo run --quiet --package isagen-cli --} "$@"; }
mkdir -p fuzz/corpus/{assembly,decode,description,ir,object}

# seed TARGET NAME [CPU]: stores standard input, behind the byte that picks a row of CPUS in src/lib.rs.
seed() { { printf %s "${3-}"; cat; } > "fuzz/corpus/$1/${2//\//-}${3-}"; }

# assembly ISA CPU BYTE FILE...
assembly() {
    for file in "${@:4}"; do
        seed assembly "$file" "$3" < "$file"
        for format in elf:object: "bin:decode:$3"; do
            IFS=: read -r format target byte <<< "$format"
            # Raw code cannot have undefined symbols, so some files give no seed.
            isagen asm --isa "$1" --cpu "$2" -f "$format" -o - "$file" 2> /dev/null |
                seed "$target" "$file-$2" "$byte" || true
        done
    done
}

lines=$(mktemp -d)
trap 'rm -r "$lines"' EXIT
grep -v '^#' tests/data/hexagon/forms.tsv | cut -f4 | split -l 24 - "$lines/hexagon-"
assembly hexagon hexagonv68 0 tests/assembly/hexagon/*.s
assembly hexagon hexagonv81_hvx 1 "$lines"/hexagon-*
assembly riscv rv64gc 2 tests/assembly/riscv/*.s tests/conform/src/riscv/*.s
assembly riscv rv32gc 3 tests/assembly/riscv/*.s examples/emulator/*.s
assembly aarch64 all 8 tests/assembly/aarch64/*.s
assembly sass sm_90a 4 descriptions/sass/{examples,tests/it}/*.s
for row in sm_90:4 sm_80:5 sm_100:6 sm_120:7; do
    cpu=${row%:*}
    grep "^$cpu" descriptions/sass/tests/it/forms.tsv | cut -f3 |
        split -l 16 --filter '{ echo .kernel k; cat; } > "$FILE"' - "$lines/$cpu-"
    assembly sass "$cpu" "${row#*:}" "$lines/$cpu"-*
done

git ls-files '*.ll' | while read -r file; do
    for byte in 0 2 3 4; do seed ir "$file" "$byte" < "$file"; done
done

# Those that include another file are left out, and the mistakes are written against a base.
git ls-files '*.isa' | grep -v '^descriptions/' | while read -r file; do
    sed -e '/^include "..\/base.isa"/{r tests/descriptions/base.isa' -e 'd}' "$file" | seed description "$file"
done
