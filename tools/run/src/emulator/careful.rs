//! Memory and the host, for a packet that runs alone.

use isagen_runtime::Isa;

use super::host::Host;
use crate::code::execute::Bus;
use crate::code::op::{Code, Op};
use crate::memory::{Access, Memory, Rights};
use crate::offsets;
use crate::stop::Stop;

/// Serves every access and every call of the host, and notes why it declines one.
pub struct CarefulBus<'a, 'h> {
    pub isa: &'a Isa<'a>,
    pub memory: &'a mut Memory,
    pub host: &'a mut (dyn Host + 'h),
    pub accesses: Option<&'a mut Vec<Access>>,
    /// The values for the next `outside`.
    pub arguments: Vec<u64>,
    pub calls_system: bool,
    pub executed: u64,
    pub stop: Stop,
}

impl CarefulBus<'_, '_> {
    fn decline<T>(&mut self, stop: Stop) -> Option<T> {
        self.stop = stop;
        None
    }

    /// Loads `bytes` from `address`, or stores them there.
    fn access(
        &mut self,
        address: u64,
        alignment: u8,
        is_store: bool,
        bytes: &mut [u8],
    ) -> Option<()> {
        let (address, size) = (offsets::wrap(self.isa, address), bytes.len() as u64);
        if address as u8 & alignment != 0 {
            return self.decline(Stop::Misaligned(Access::new(address, is_store, bytes)));
        }
        // The bytes of an access wrap around the end of the addresses too.
        let before_end = (offsets::last(self.isa) - address)
            .saturating_add(1)
            .min(size);
        let (first, second) = bytes.split_at_mut(before_end as usize);
        let is_served = [(address, first), (0, second)]
            .into_iter()
            .all(|(start, part)| match is_store {
                _ if part.is_empty() => true,
                true => self.memory.write(start, part).is_ok() || self.host.store(start, part),
                false => {
                    let found = self.memory.bytes(start, part.len() as u64, Rights::READ);
                    found.map(|it| part.copy_from_slice(it)).is_ok() || self.host.load(start, part)
                }
            });
        let access = Access::new(address, is_store, bytes);
        self.accesses.iter_mut().for_each(|it| it.push(access));
        if is_served {
            Some(())
        } else {
            self.decline(Stop::Stray(access))
        }
    }
}

impl Bus for &mut CarefulBus<'_, '_> {
    fn load<const N: usize>(&mut self, address: u64, alignment: u8) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.access(address, alignment, false, &mut bytes)
            .map(|()| bytes)
    }

    fn store<const N: usize>(
        &mut self,
        address: u64,
        alignment: u8,
        mut bytes: [u8; N],
    ) -> Option<()> {
        self.access(address, alignment, true, &mut bytes)
    }

    fn serve(&mut self, op: Op, value: i64) -> Option<i64> {
        let isa = self.isa;
        let string = || isa.target().behaviour_tables().string(op.extra as usize);
        match (op.code, op.small) {
            (Code::Argument, _) => self.arguments.push(value as u64),
            (Code::SystemCall, _) => self.calls_system = true,
            (Code::Outside, _) => {
                let result = self.host.outside(
                    string(),
                    &std::mem::take(&mut self.arguments),
                    self.executed,
                );
                return result
                    .map(|it| it as i64)
                    .or_else(|| self.decline(Stop::Outside(string().to_owned())));
            }
            (_, 0) => return self.decline(Stop::Fault(string().to_owned())),
            (_, 1) => return self.decline(Stop::Fault("a division by zero".to_owned())),
            _ => return self.decline(Stop::Fault("an unknown rounding mode".to_owned())),
        }
        Some(0)
    }
}
