//! The `linux`, `hwcap`, `counter` and `gdb` records, which say how an emulated machine meets its
//! host.

use isagen_runtime::tables::form::ClassKind;
use isagen_runtime::tables::system::{CapabilityRow, CounterRow, GdbRow, LinuxRow};
use isagen_runtime::{Condition, Register, Span};

use crate::resolve::Resolver;
use crate::resolve::record::Fields;
use crate::syntax::tree::{Datum, Record};

const LINUX: &[&str] = &[
    "number",
    "arguments",
    "result",
    "even_pairs",
    "clear_cache",
    "probe_features",
    "o_directory",
    "o_nofollow",
];
const COUNTER: &[&str] = &["outside", "with", "counts", "shift"];
const GDB: &[&str] = &["feature", "architecture", "registers", "bits", "float"];

/// The numbers that Linux leaves to each architecture.
const OWN_CALLS: std::ops::Range<u32> = 244..260;
/// The flags of `openat` that architectures deal out in different ways.
const OWN_OPEN_FLAGS: [u32; 4] = [0x4000, 0x8000, 0x1_0000, 0x2_0000];

impl Resolver<'_> {
    /// Resolves the four kinds of record.
    pub(in crate::resolve) fn system_records(&mut self) {
        let linux = self.only_record("linux");
        self.model.behaviours.linux = linux.and_then(|it| self.linux(&it));
        for record in Vec::from_iter(self.model.records("hwcap").cloned()) {
            let capability = self.capability(&record);
            self.model.behaviours.capabilities.extend(capability);
        }
        self.model.behaviours.capabilities.sort_by_key(|it| it.bit);
        for record in Vec::from_iter(self.model.records("counter").cloned()) {
            let counter = self.counter(&record);
            self.model.behaviours.counters.extend(counter);
        }
        let records = Vec::from_iter(self.model.records("gdb").cloned());
        let mut groups = Vec::from_iter(records.iter().filter_map(|it| self.gdb_group(it)));
        if let Some(first) = records.first()
            && groups.len() == records.len()
            && !groups.iter().any(|it| it.1.contains(&None))
        {
            self.report
                .error(first.kind.place, "no `gdb` record lists `pc`")
                .hint("add `pc` to the `registers` of one");
        }
        groups.sort_by_key(|(_, registers)| (!registers.contains(&None), registers.clone()));
        for (row, registers) in groups {
            let behaviours = &mut self.model.behaviours;
            let start = behaviours.gdb_registers.len() as u32;
            behaviours.gdb.push(GdbRow {
                registers: Span(start, registers.len() as u32),
                ..row
            });
            behaviours.gdb_registers.extend(registers);
        }
    }

    fn linux(&mut self, record: &Record) -> Option<LinuxRow> {
        let place = record.kind.place;
        if let Some(condition) = &record.when {
            let hint = "remove `when` and what follows it";
            return self.refuse(condition.place, "a `linux` record has no condition", hint);
        }
        let fields = self.fields(&record.fields, place, LINUX);
        let [number, result] = ["number", "result"].map(|key| {
            let datum = self.required(fields, key)?;
            self.call_register(datum)
        });
        let [clear_cache, probe_features] =
            ["clear_cache", "probe_features"].map(|key| self.own_call(fields.get(key)?));
        let even_pairs = self.flag(fields, "even_pairs");
        let [o_directory, o_nofollow] = [("o_directory", 0x1_0000), ("o_nofollow", 0x2_0000)]
            .map(|(key, usual)| fields.get(key).map_or(Some(usual), |it| self.open_flag(it)));
        if o_directory.is_some() && o_directory == o_nofollow {
            let hint = "their defaults are 0x10000 and 0x20000";
            return self.refuse(place, "`o_directory` and `o_nofollow` are one flag", hint);
        }
        let list = self.required(fields, "arguments")?;
        let mut arguments = Vec::new();
        for datum in list.items() {
            let register = self.call_register(datum)?;
            if Some(register) == number || arguments.contains(&register) {
                let hint = "the number and each argument need a register of their own";
                return self.refuse(datum.place(), "this register has two jobs", hint);
            }
            arguments.push(register);
        }
        let Ok(arguments) = arguments.try_into() else {
            return self.expected(list.place(), "six registers", "[r0, r1, r2, r3, r4, r5]");
        };
        if self.model.behaviours.stack.is_none() && self.report.errors() == 0 {
            let hint = "name it as in `machine { stack = sp }`";
            return self.refuse(place, "a Linux program needs a stack pointer", hint);
        }
        Some(LinuxRow {
            number: number?,
            arguments,
            result: result?,
            even_pairs,
            clear_cache,
            probe_features,
            o_directory: o_directory?,
            o_nofollow: o_nofollow?,
        })
    }

    fn open_flag(&mut self, datum: &Datum) -> Option<u32> {
        match self.number(datum)? {
            flag if OWN_OPEN_FLAGS.contains(&flag) => Some(flag),
            _ => {
                let what = "one bit from 0x4000 to 0x20000";
                self.expected(datum.place(), what, "o_directory = 0x4000")
            }
        }
    }

    fn capability(&mut self, record: &Record) -> Option<CapabilityRow> {
        let fields = self.fields(&record.fields, record.kind.place, &["bit"]);
        let datum = self.required(fields, "bit")?;
        let bit = self.number(datum)?;
        let others = &self.model.behaviours.capabilities;
        if bit >= 32 {
            return self.expected(datum.place(), "a bit below 32", "bit = 8");
        } else if others.iter().any(|it| it.bit == bit) {
            let hint = "join their conditions with `||`";
            return self.refuse(datum.place(), "another `hwcap` has the same bit", hint);
        }
        let needs = self.record_condition(record)?;
        Some(CapabilityRow { needs, bit })
    }

    /// A register that can carry a system call's value.
    fn call_register(&mut self, datum: &Datum) -> Option<Register> {
        let register = self.register_in(datum)?;
        let row = &self.model.registers[register.index()];
        if row.constant.is_some() || !matches!(row.width, 32 | 64) {
            let hint = "name one of 32 or 64 bits that is not constant";
            return self.refuse(
                datum.place(),
                "a system call cannot use this register",
                hint,
            );
        }
        Some(register)
    }

    fn own_call(&mut self, datum: &Datum) -> Option<u32> {
        let number = self.number(datum)?;
        if !OWN_CALLS.contains(&number) {
            let (first, last) = (OWN_CALLS.start, OWN_CALLS.end - 1);
            let message = format!("{number} is not one of an architecture's own system calls");
            return self.refuse(
                datum.place(),
                message,
                format!("those are {first} to {last}"),
            );
        }
        Some(number)
    }

    fn counter(&mut self, record: &Record) -> Option<CounterRow> {
        let fields = self.fields(&record.fields, record.kind.place, COUNTER);
        let counts = self.required(fields, "counts");
        let counts = counts.and_then(|it| self.choice(it, &["instructions", "nanoseconds"]));
        let with = fields.get("with").and_then(|it| self.number(it));
        let shift = match fields.get("shift") {
            None => 0,
            Some(datum) => match self.number(datum)? {
                shift @ 0..64 => shift,
                _ => self.expected(datum.place(), "a shift below 64", "shift = 32")?,
            },
        };
        let datum = self.required(fields, "outside")?;
        let name = self.text(datum)?;
        let Some(outside) = self.model.behaviours.strings.get_index_of(&name) else {
            // The `does` that has the name may be the one with a mistake.
            if self.report.errors() == 0 {
                let known = self.model.behaviours.strings.iter().map(String::as_str);
                self.report
                    .unknown(datum.place(), "`outside`", &name, known);
            }
            return None;
        };
        let row = CounterRow {
            needs: self.record_condition(record)?,
            outside: outside as u32,
            with,
            is_time: counts? == 1,
            shift,
        };
        let mut others = self.model.behaviours.counters.iter();
        if others.any(|it| (it.outside, it.with) == (row.outside, row.with)) {
            let message = "another `counter` has the same `outside` and `with`";
            return self.refuse(record.kind.place, message, "remove one of them");
        }
        Some(row)
    }

    /// A `gdb` record, and its registers with `None` for `pc`.
    fn gdb_group(&mut self, record: &Record) -> Option<(GdbRow, Vec<Option<Register>>)> {
        let fields = self.fields(&record.fields, record.kind.place, GDB);
        let feature = self.required(fields, "feature");
        let [feature, architecture] = [feature, fields.get("architecture")].map(|datum| {
            let text = self.text(datum?)?;
            Some(self.model.behaviours.strings.insert_full(text).0 as u32)
        });
        let bits = match fields.get("bits") {
            None => None,
            Some(datum) => match self.number::<u16>(datum)? {
                bits @ 8.. if bits % 8 == 0 => Some(bits),
                _ => self.expected(datum.place(), "a number of whole bytes", "bits = 32")?,
            },
        };
        let registers = self.gdb_registers(fields)?;
        let row = GdbRow {
            needs: self.record_condition(record)?,
            feature: feature?,
            architecture,
            registers: Span(0, 0),
            bits,
            float: self.flag(fields, "float"),
        };
        Some((row, registers))
    }

    fn gdb_registers(&mut self, fields: Fields<'_>) -> Option<Vec<Option<Register>>> {
        let mut registers = Vec::new();
        for datum in self.required(fields, "registers")?.items() {
            let name = self.expr(datum)?.name().map_or("", |it| it.text.as_str());
            let class = self.model.classes.get(name);
            let named = match class.filter(|it| it.kind == ClassKind::Registers) {
                Some(class) => class
                    .entries
                    .iter()
                    .map(|it| Some(Register(it.value)))
                    .collect(),
                None if name == "pc" => vec![None],
                None => vec![Some(self.register_in(datum)?)],
            };
            if named.iter().any(|it| registers.contains(it)) {
                return self.refuse(
                    datum.place(),
                    "this lists a register again",
                    "list each once",
                );
            }
            registers.extend(named);
        }
        Some(registers)
    }

    fn record_condition(&mut self, record: &Record) -> Option<Condition> {
        let features = &mut self.model.features;
        features.condition(record.when.as_ref(), self.report)
    }
}
