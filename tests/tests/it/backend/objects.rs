//! What an object says beside its code: sections, symbols, attributes and the way to each address.

use isagen_asm::{Home, Image, SectionHeader};

use super::*;

/// Runs `check` on the object for each target.
fn objects(source: &str, check: impl Fn(&Image)) {
    on_both(|compiler| {
        let object = compiler.compile(source.as_bytes(), Format::Object).unwrap();
        check(&Image::parse(&object).unwrap());
    });
}

/// The header of the section that a symbol is in.
fn section_of<'i>(image: &'i Image, name: &str) -> &'i SectionHeader {
    let symbol = image.symbols.iter().find(|it| it.name == name.as_bytes());
    let Home::Section(index) = symbol.expect(name).home else {
        panic!("{name} is in no section");
    };
    &image.sections[index].header
}

#[test]
fn a_comdat_holds_its_function_its_table_and_its_constructor() {
    let source = "$f = comdat any\n$kept = comdat nodeduplicate
        @v = linkonce_odr global i32 1, section \"entries\", comdat($f)
        @kept = global i32 1, comdat
        @llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @f, ptr @v}]
        define linkonce_odr i32 @f(i32 %x) comdat {
          switch i32 %x, label %a [i32 0, label %b i32 1, label %c i32 2, label %b i32 3, label %c i32 4, label %b]
          a: ret i32 1\nb: ret i32 5\nc: ret i32 9
        }";
    on_both(|compiler| {
        let text = assembly(compiler, source);
        for line in [
            r#".section .text.f,"axG",@progbits,f,comdat"#,
            r#".section entries,"awG",@progbits,f,comdat"#,
            r#".section .rodata.f,"aG",@progbits,f,comdat"#,
            r#".section .init_array,"awG",@init_array,f,comdat"#,
            ".section .data.kept,\"awG\",@progbits,kept\n",
        ] {
            assert!(text.contains(line), "{line}\n{text}");
        }
    });
    assert_eq!(
        refusal("@v = global i8 0, comdat").message,
        "$v is not defined"
    );
}

#[test]
fn each_variable_gets_the_section_and_the_flags_that_it_needs() {
    let source = r#"@kept = internal constant i32 1, section "table"
        @plain = constant i32 1, section "table"
        @written = global i32 1, section "table"
        @zeroed = global i32 0 #0
        @set = global i32 1 #0
        @fixed = constant i32 2 #0
        @llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
        define void @f() "implicit-section-name"="fast_code" { ret void }
        attributes #0 = { "bss-section"="fast_bss" "data-section"="fast_data" "rodata-section"="fast_ro" }"#;
    let (read, write) = (
        SectionHeader::ALLOC,
        SectionHeader::ALLOC | SectionHeader::WRITE,
    );
    objects(source, |image| {
        for (symbol, name, flags) in [
            ("kept", "table", read | SectionHeader::RETAIN),
            ("plain", "table", read),
            ("written", "table", write),
            ("zeroed", "fast_bss", write),
            ("set", "fast_data", write),
            ("fixed", "fast_ro", read),
            ("f", "fast_code", read | SectionHeader::EXECUTE),
        ] {
            let header = section_of(image, symbol);
            assert_eq!(
                (&*header.name, header.flags),
                (name.as_bytes(), flags),
                "{symbol}"
            );
            assert_eq!(header.kind == SectionHeader::NOBITS, symbol == "zeroed");
        }
    });
}

#[test]
fn an_alias_has_its_own_type_size_and_address() {
    const OBJECT: u8 = 1;
    const FUNCTION: u8 = 2;
    let source = "@array = global [4 x i32] zeroinitializer
        @last = alias i32, getelementptr (i8, ptr @array, i32 12)
        @second = alias void (), ptr @hook
        @third = alias void (), ptr @second
        @own = internal alias void (), ptr @hook
        @pointer = global ptr @own
        define weak void @hook() nounwind { ret void }";
    objects(source, |image| {
        let symbol = |name: &str| {
            image
                .symbols
                .iter()
                .find(|it| it.name == name.as_bytes())
                .unwrap()
        };
        let last = symbol("last");
        assert_eq!((last.kind, last.size, last.address), (OBJECT, 4, 12));
        assert_eq!(symbol("third").kind, FUNCTION);
        let relocations: Vec<_> = image
            .sections
            .iter()
            .flat_map(|it| &it.relocations)
            .collect();
        assert!(relocations.len() == 1 && image.symbols[relocations[0].symbol].name != b"hook");
    });
    let error = refusal("declare void @g()\n@a = alias void (), ptr @g");
    assert_eq!(error.to_string(), "2:1: an alias has to name a definition");
}

#[test]
fn an_object_names_its_cpu_and_its_abi() {
    let [riscv, hexagon] = on_both(|it| assembly(it, ""));
    assert!(
        riscv.contains(".attribute 5, \"rv64i2p1_m2p0_a2p1_f2p2_d2p2_c2p0"),
        "{riscv}"
    );
    assert!(hexagon.contains(".attribute 4, 67"), "{hexagon}");
    for (abi, flags) in [("lp64", 1), ("lp64f", 3), ("lp64d", 5)] {
        let source = with_flags("", &[&format!(r#""target-abi", !"{abi}""#)]);
        let object = riscv_compiler("rv64gc")
            .compile(source.as_bytes(), Format::Object)
            .unwrap();
        let image = Image::parse(&object).unwrap();
        assert_eq!(image.flags, flags);
        assert!(
            image
                .sections
                .iter()
                .any(|it| it.header.name == b".riscv.attributes")
        );
    }
}

#[test]
fn the_code_model_decides_how_far_an_address_may_be() {
    let source =
        "@near = dso_local global i8 0\n@weak = extern_weak global i8\ndeclare void @g(ptr, ptr)
        define void @f() { call void @g(ptr @near, ptr @weak)\nret void }";
    let under = |model: u8| {
        riscv(&with_flags(
            source,
            &[&format!(r#""Code Model", i32 {model}"#)],
        ))
    };
    assert!(under(1).contains("%hi(near)") && under(1).contains("%hi(weak)"));
    assert!(under(3).contains("lla a0, near") && under(3).contains("lga a1, weak"));
    assert!(
        under(4).matches(".Lliteral").count() == 3 && !under(4).contains("call g"),
        "{}",
        under(4)
    );
}

#[test]
fn a_thread_local_variable_takes_the_fastest_model_that_serves() {
    let under = |declaration: &str, flags: &[&str]| {
        let source = format!("@t = {declaration}\ndefine ptr @f() {{ ret ptr @t }}");
        code(&with_flags(&source, flags))
    };
    let [own, foreign] = [
        "dso_local thread_local global i8 0",
        "external thread_local global i8",
    ];
    for (declaration, flags, expected) in [
        (own, &[][..], ["%tprel_hi(t)", "t@TPREL"]),
        (own, &[PIC, PIE], ["%tprel_hi(t)", "t@TPREL"]),
        (foreign, &[PIC, PIE], ["la.tls.ie", "t@IEGOT"]),
        (own, &[PIC], ["call __tls_get_addr", "call __tls_get_addr"]),
        (
            "thread_local(initialexec) global i8 0",
            &[PIC],
            ["la.tls.ie", "t@IEGOT"],
        ),
    ] {
        for (code, expected) in under(declaration, flags).iter().zip(expected) {
            assert!(code.contains(expected), "{declaration}: {code}");
        }
    }
}
