//! Which pages a program has, and the calls that change that.
//!
//! All of them lie in the window of its [`Memory`], which is therefore its cap. The heap grows up
//! from the executable, and `mmap` works down from the stack. A free page always holds zeros.

use std::collections::BTreeMap;
use std::ops::Range;

use super::call::{Call, EACCES, EEXIST, EINVAL, ENODEV, ENOMEM, Result};
use super::descriptors::{Descriptors, O_ACCMODE, O_WRONLY, Resource};
use crate::memory::{Memory, Rights};

/// The size of a page, as programs are told it.
pub const PAGE: u64 = 4096;

const MAP_SHARED: u64 = 1;
const MAP_FIXED: u64 = 0x10;
const MAP_ANONYMOUS: u64 = 0x20;
const MAP_FIXED_NOREPLACE: u64 = 0x10_0000;

/// The rights in the order of their bits in `PROT_*`.
const RIGHTS: [Rights; 3] = [Rights::READ, Rights::WRITE, Rights::EXECUTE];

/// A set of addresses, as the start and end of ranges that do not touch.
#[derive(Default)]
struct Ranges(BTreeMap<u64, u64>);

impl Ranges {
    /// The last range that starts below `address`.
    fn before(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.0.range(..address).next_back()?;
        Some(start..end)
    }

    fn overlaps(&self, range: &Range<u64>) -> bool {
        !range.is_empty()
            && self
                .before(range.end)
                .is_some_and(|it| it.end > range.start)
    }

    fn contains(&self, range: &Range<u64>) -> bool {
        let holds = |it: Range<u64>| it.start <= range.start && range.end <= it.end;
        range.is_empty() || self.before(range.end).is_some_and(holds)
    }

    fn remove(&mut self, range: &Range<u64>) {
        while let Some(old) = self.before(range.end).filter(|_| self.overlaps(range)) {
            self.0.remove(&old.start);
            let parts = [(old.start, range.start), (range.end, old.end)];
            self.0.extend(parts.into_iter().filter(|it| it.0 < it.1));
        }
    }

    fn insert(&mut self, range: &Range<u64>) {
        if range.is_empty() {
            return;
        }
        self.remove(range);
        let before = self.before(range.start).filter(|it| it.end == range.start);
        let end = self.0.remove(&range.end).unwrap_or(range.end);
        self.0
            .insert(before.map_or(range.start, |it| it.start), end);
    }
}

/// The state of a program's pages. By default, none is free.
#[derive(Default)]
pub struct Mappings {
    free: Ranges,
    /// The pages whose first contents came from a file.
    from_files: Ranges,
    /// The heap, whose end `brk` moves.
    heap: Range<u64>,
    /// The size of the stack.
    pub stack_size: u64,
}

impl Mappings {
    /// For a program whose `segments` lie below its heap, which starts `free`.
    pub fn new(segments: &[Range<u64>], free: Range<u64>, stack_size: u64) -> Self {
        let mut mappings = Self {
            heap: free.start..free.start,
            stack_size,
            ..Self::default()
        };
        mappings.free.insert(&free);
        segments
            .iter()
            .for_each(|it| mappings.from_files.insert(it));
        mappings
    }

    /// How many bytes are free.
    pub fn free_bytes(&self) -> u64 {
        self.free.0.iter().map(|(start, end)| end - start).sum()
    }

    fn take(&mut self, memory: &mut Memory, range: &Range<u64>, rights: Rights) -> Result<()> {
        memory.map(range.start, range.end - range.start, rights)?;
        self.free.remove(range);
        Ok(())
    }

    /// Frees the part of `range` that is in the window.
    fn release(&mut self, memory: &mut Memory, range: &Range<u64>) -> Result<()> {
        let window = memory.window();
        let range = range.start.max(window.start)..range.end.min(window.end / PAGE * PAGE);
        if !range.is_empty() {
            clear(memory, &range)?;
            memory.map(range.start, range.end - range.start, Rights::NONE)?;
            self.free.insert(&range);
            self.from_files.remove(&range);
        }
        Ok(())
    }

    /// The highest `size` free bytes.
    fn find(&self, size: u64) -> Result<Range<u64>> {
        let mut ranges = self.free.0.iter();
        let (_, &end) = ranges.rfind(|it| it.1 - it.0 >= size).ok_or(ENOMEM)?;
        Ok(end - size..end)
    }

    /// The pages of `size` bytes at `address`, all of which are the program's.
    fn mapped(&self, memory: &Memory, address: u64, size: u64) -> Result<Range<u64>> {
        let range = pages(address, size)?;
        match is_in_window(memory, &range) && !self.free.overlaps(&range) {
            true => Ok(range),
            false => Err(ENOMEM),
        }
    }

    /// Moves the heap's end to `end` if it can, and gives where the end is.
    pub fn brk(&mut self, memory: &mut Memory, end: u64) -> Result {
        let old = self.heap.end.next_multiple_of(PAGE);
        if let Some(new) = end.checked_next_multiple_of(PAGE)
            && end >= self.heap.start
            && self.free.contains(&(old..new))
        {
            match new > old {
                true => self.take(memory, &(old..new), Rights::READ | Rights::WRITE)?,
                false => self.release(memory, &(new..old))?,
            }
            self.heap.end = end;
        }
        Ok(self.heap.end)
    }

    /// `mmap`, or for a 32-bit program, `mmap2`. A file is copied, and so cannot be shared.
    pub fn mmap(&mut self, call: &mut Call<'_>, descriptors: &Descriptors<'_>) -> Result {
        let [address, size, protection, flags, number, offset] = call.arguments;
        let offset = if call.model.word == 4 {
            offset * 4096
        } else {
            offset
        };
        if size == 0 || flags & 3 == 0 || offset % PAGE != 0 {
            return Err(EINVAL);
        }
        let open = (flags & MAP_ANONYMOUS == 0).then(|| descriptors.get(number));
        let open = open.transpose()?;
        if let Some(open) = &open {
            if flags & MAP_SHARED != 0 || !matches!(open.resource, Resource::File(_)) {
                return Err(ENODEV);
            } else if open.flags & O_ACCMODE == O_WRONLY {
                return Err(EACCES);
            }
        }
        let range = match flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) {
            0 => self.find(pages(0, size)?.end)?,
            _ => pages(address, size)?,
        };
        if !is_in_window(call.memory, &range) {
            return Err(ENOMEM);
        } else if !self.free.contains(&range) {
            if flags & MAP_FIXED_NOREPLACE != 0 {
                return Err(EEXIST);
            }
            self.release(call.memory, &range)?;
        }
        self.take(call.memory, &range, rights(protection))?;
        if let Some(mut open) = open {
            self.from_files.insert(&range);
            let size = range.end - range.start;
            let bytes = call.memory.bytes_mut(range.start, size, Rights::NONE)?;
            if let Err(error) = open.at(Some(offset), |it| it.fill(bytes)) {
                self.release(call.memory, &range)?;
                return Err(error);
            }
        }
        Ok(range.start)
    }

    pub fn munmap(&mut self, memory: &mut Memory, address: u64, size: u64) -> Result {
        if size == 0 {
            return Err(EINVAL);
        }
        self.release(memory, &pages(address, size)?).map(|()| 0)
    }

    pub fn mprotect(&self, call: &mut Call<'_>) -> Result {
        let [address, size, protection, ..] = call.arguments;
        let range = self.mapped(call.memory, address, size)?;
        let size = range.end - range.start;
        call.memory.map(address, size, rights(protection))?;
        Ok(0)
    }

    pub fn mremap(&mut self, call: &mut Call<'_>) -> Result {
        const MREMAP_MAYMOVE: u64 = 1;
        let ([address, old_size, size, flags, ..], memory) = (call.arguments, &mut *call.memory);
        let (old, size) = (self.mapped(memory, address, old_size)?, pages(0, size)?.end);
        let (old_size, end) = (old.end - old.start, address.saturating_add(size));
        let grows_a_file = size > old_size && self.from_files.overlaps(&old);
        if flags & !MREMAP_MAYMOVE != 0 || size == 0 || old_size == 0 || grows_a_file {
            return Err(EINVAL);
        } else if size <= old_size {
            return self.release(memory, &(end..old.end)).map(|()| address);
        }
        let rights = rights_at(memory, address);
        if self.free.contains(&(old.end..end)) {
            return self.take(memory, &(old.end..end), rights).map(|()| address);
        } else if flags == 0 {
            return Err(ENOMEM);
        }
        let new = self.find(size)?;
        self.take(memory, &new, rights)?;
        for offset in (0..old_size).step_by(PAGE as usize) {
            let page = memory.bytes(address + offset, PAGE, Rights::NONE)?.to_vec();
            let copy = memory.bytes_mut(new.start + offset, PAGE, Rights::NONE)?;
            copy.copy_from_slice(&page);
        }
        self.release(memory, &old).map(|()| new.start)
    }

    pub fn madvise(&self, call: &mut Call<'_>) -> Result {
        let [address, size, advice, ..] = call.arguments;
        let range = self.mapped(call.memory, address, size)?;
        match advice {
            // MADV_DONTNEED gives pages their first contents back.
            4 if !self.from_files.overlaps(&range) => clear(call.memory, &range).map(|()| 0),
            // Hints about use, freeing, huge pages and core dumps, which change no contents.
            0..=3 | 8 | 14..=17 => Ok(0),
            _ => Err(EINVAL),
        }
    }
}

/// The pages of `size` bytes at `address`, which has to start one.
fn pages(address: u64, size: u64) -> Result<Range<u64>> {
    if !address.is_multiple_of(PAGE) {
        return Err(EINVAL);
    }
    let end = address.checked_add(size).ok_or(ENOMEM)?;
    Ok(address..end.checked_next_multiple_of(PAGE).ok_or(ENOMEM)?)
}

fn is_in_window(memory: &Memory, range: &Range<u64>) -> bool {
    memory.window().start <= range.start && range.end <= memory.window().end
}

/// The rights for `PROT_*` bits. What can be written can be read.
pub fn rights(protection: u64) -> Rights {
    let protection = protection | protection >> 1 & 1;
    let given = (0..3).filter(|bit| protection >> bit & 1 == 1);
    given.fold(Rights::NONE, |all, bit| all | RIGHTS[bit])
}

/// The rights that the program has at `address`.
pub fn rights_at(memory: &Memory, address: u64) -> Rights {
    let held = RIGHTS.into_iter();
    held.filter(|&it| memory.bytes(address, 1, it).is_ok())
        .fold(Rights::NONE, |all, it| all | it)
}

/// Fills pages with zeros. One that was never written is only read, and so costs no host memory.
fn clear(memory: &mut Memory, pages: &Range<u64>) -> Result<()> {
    for address in pages.clone().step_by(PAGE as usize) {
        if memory.bytes(address, PAGE, Rights::NONE)? != [0; PAGE as usize] {
            memory.bytes_mut(address, PAGE, Rights::NONE)?.fill(0);
        }
    }
    Ok(())
}
