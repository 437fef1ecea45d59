//! What `isagen compile` needs beyond the description: the routines, and the way into a cubin.

mod nvvm;

use std::fmt::{self, Write};

use isagen_backend::{Extension, Format};
use isagen_gpu::{Container, Kernels, Refusal};
use isagen_runtime::sink::{Sink, Special};
use isagen_runtime::{Context, Inst, Isa, Register, Style, Value};

use crate::cubin::{SPARE_REGISTERS, architecture};
use crate::{Kernel, Module, WORD, roles};

const ROUTINES: &[&str] = &[
    include_str!("../../routines/launch.ll"),
    include_str!("../../routines/round.ll"),
    include_str!("../../routines/integer.ll"),
    include_str!("../../routines/root.ll"),
    include_str!("../../routines/divide.ll"),
    include_str!("../../routines/exp.ll"),
    include_str!("../../routines/bytes.ll"),
];

/// Writes compiled kernels as a cubin, or as source text that assembles to it.
///
/// Give it to [`Compiler::with_container`](isagen_backend::Compiler::with_container).
pub struct Cubins<'t> {
    isa: Isa<'t>,
    module: Module<'t>,
    kernel: Kernel,
    /// Whether `kernel` flushes subnormal singles.
    flushes: bool,
    /// The source text so far, if the output is text.
    text: Option<String>,
    /// How many labels the text has made up.
    names: usize,
}

/// Prints branch targets as labels.
struct Printer<'a> {
    text: &'a mut String,
    /// The number in the label of the kernel's first instruction.
    first: usize,
}

impl Sink for Printer<'_> {
    fn put(&mut self, text: &[u8]) {
        self.text.push_str(&String::from_utf8_lossy(text));
    }

    fn special(&mut self, operand: Special) -> bool {
        let Special::Target { address } = operand else {
            return false;
        };
        write!(self.text, ".L{}", self.first + address as usize / WORD).is_ok()
    }
}

/// A name as source text and CUDA's driver take it.
fn symbol(name: &[u8]) -> Result<&str, Refusal> {
    let in_name = |it: char| it.is_ascii_alphanumeric() || "_.$".contains(it);
    let starts_well = !name.first().is_some_and(u8::is_ascii_digit);
    let plain = |name: &&str| starts_well && name.chars().all(in_name);
    let refused = || format!("`{}` cannot be a name in a cubin", name.escape_ascii()).into();
    str::from_utf8(name).ok().filter(plain).ok_or_else(refused)
}

impl<'t> Cubins<'t> {
    /// A container for the CPU of `isa`, which is [`Sass`](crate::Sass) or extends it.
    pub fn new(isa: Isa<'t>) -> Self {
        Self {
            isa,
            module: Module::new(isa),
            kernel: Kernel::new(&isa, b""),
            flushes: false,
            text: None,
            names: 0,
        }
    }

    /// Adds a line to the output, if the output is text.
    fn line(&mut self, line: fmt::Arguments) {
        if let Some(text) = &mut self.text {
            let _ = writeln!(text, "{line}");
        }
    }

    /// Writes `.param` or `.shared`. The code has the address as a number, so the name is unused.
    fn declare(&mut self, directive: &str, size: u32, align: u32) {
        self.names += 1;
        let name = self.names;
        self.line(format_args!(
            ".{directive} .L{directive}{name}, {size}, {align}"
        ));
    }

    /// Prints what the words decode to, since their values may choose another mnemonic.
    fn print(&mut self, stack: u32, code: &[Inst], words: &[u8]) -> Result<(), Refusal> {
        let Some(text) = &mut self.text else {
            return Ok(());
        };
        write!(text, "{}", self.kernel.bounds())?;
        if stack > 0 {
            writeln!(text, ".stack {stack}")?;
        }
        let mut labelled = vec![false; code.len() + 1];
        for inst in code.iter().filter(|inst| inst.symbolic != 0) {
            labelled[inst.values[inst.symbolic.trailing_zeros() as usize] as usize] = true;
        }
        for (index, labelled) in labelled.into_iter().enumerate() {
            if labelled {
                writeln!(text, ".L{}:", self.names + index)?;
            }
            let (offset, first) = (index * WORD, self.names);
            if let Some(decoded) = self
                .isa
                .decode_word(&words[offset..], &Context::at(offset as u64))
            {
                let inst = self.isa.bind(decoded).to_inst();
                text.push('\t');
                let printer = &mut Printer { text, first };
                self.isa.print(&inst, 0, Style::Listing, printer);
                text.push('\n');
            }
        }
        self.names += code.len() + 1;
        Ok(())
    }
}

impl<'t> From<Cubins<'t>> for Box<dyn Extension<'t> + 't> {
    fn from(cubins: Cubins<'t>) -> Self {
        Kernels::new(cubins).into()
    }
}

impl Container for Cubins<'_> {
    fn routines(&self) -> &'static [&'static str] {
        ROUTINES
    }

    fn start(&mut self, format: Format) -> Result<(), Refusal> {
        roles::check_roles(self.isa.target())?;
        *self = Self::new(self.isa);
        self.text = (format == Format::Assembly).then(String::new);
        let (number, is_specific) = (architecture(&self.isa), roles::is_specific(&self.isa));
        let suffix = if is_specific { "a" } else { "" };
        self.line(format_args!(".target sm_{number}{suffix}"));
        Ok(())
    }

    fn marks_kernel(&self, key: &[u8], value: &[u8]) -> bool {
        nvvm::marks_kernel(key, value)
    }

    fn variable(
        &mut self,
        name: &[u8],
        size: u64,
        align: u32,
        bytes: &[u8],
    ) -> Result<u32, Refusal> {
        let symbol = symbol(name)?;
        if let Some(text) = &mut self.text {
            write!(text, ".variable {symbol}, {size}, {align}")?;
            if !bytes.is_empty() {
                let value: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
                write!(text, ", \"{value}\"")?;
            }
            text.push('\n');
        }
        Ok(self.module.variable(name, size, align, bytes)?)
    }

    fn variable_attribute(
        &mut self,
        name: &[u8],
        key: &[u8],
        value: &[u8],
    ) -> Result<bool, Refusal> {
        if key == b"managed" && value != b"0" {
            self.module.manage(name)?;
            self.line(format_args!(".managed {}", symbol(name)?));
        }
        Ok(key == b"managed")
    }

    fn open(&mut self, name: &[u8]) -> Result<(), Refusal> {
        self.line(format_args!("\n.kernel {}", symbol(name)?));
        (self.kernel, self.flushes) = (Kernel::new(&self.isa, name), false);
        Ok(())
    }

    fn kernel_attribute(&mut self, key: &[u8], value: &[u8]) -> Result<bool, Refusal> {
        let mut bounds = self.kernel.bounds();
        let is_known = nvvm::apply(&mut bounds, architecture(&self.isa), key, value)?;
        self.kernel.set_bounds(bounds)?;
        Ok(is_known)
    }

    fn flush_subnormals(&mut self) -> Result<(), Refusal> {
        roles::attribute(&self.isa, "attributes.flushing").ok_or(
            "flushing subnormal numbers needs the attribute `flushing` in the description",
        )?;
        self.flushes = true;
        Ok(())
    }

    fn withheld(&self) -> Vec<Register> {
        let first = self.kernel.register_limit() - SPARE_REGISTERS;
        let register = |number| self.isa.info().register(&format!("R{number}"));
        (first..).map_while(register).collect()
    }

    fn parameter(&mut self, size: u32, align: u32) -> Result<u32, Refusal> {
        self.declare("param", size, align);
        Ok(self.kernel.parameter(size, align)?)
    }

    fn shared(&mut self, size: u32, align: u32) -> Result<u32, Refusal> {
        self.declare("shared", size, align);
        Ok(self.kernel.shared(size, align)?)
    }

    fn close(&mut self, stack: u32, code: &[Inst]) -> Result<(), Refusal> {
        self.kernel.set_stack(stack)?;
        let mut words = Vec::with_capacity((code.len() + 16) * WORD);
        let flushing = roles::attribute(&self.isa, "attributes.flushing").filter(|_| self.flushes);
        for inst in code {
            let mut inst = *inst;
            if let Some(mode @ 1..) = flushing.map(|id| self.isa.attribute(&inst, id)) {
                let at = roles::operand(&self.isa, inst.form, "operands.flush_mode");
                let missing = "`flushing` needs the operand that `roles` names as `flush_mode`";
                inst.set(at.ok_or(missing)?, Value::Number(mode));
            }
            for operand in isagen_runtime::set_bits(inst.symbolic) {
                inst.set(operand, Value::Number(inst.values[operand] * WORD as i64));
            }
            let word = self.isa.encode(&inst, &Context::at(words.len() as u64));
            words.extend_from_slice(&word.map_err(|error| error.to_string())?);
        }
        self.print(stack, code, &words)?;
        let kernel = std::mem::replace(&mut self.kernel, Kernel::new(&self.isa, b""));
        self.module.add(kernel, words);
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<u8>, Refusal> {
        let done = std::mem::replace(self, Self::new(self.isa));
        let cubin = done.module.write()?;
        Ok(done.text.map_or(cubin, String::into_bytes))
    }
}
