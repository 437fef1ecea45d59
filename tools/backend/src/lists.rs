//! Lists that cost few allocations: many short ones in one, and memory that is used again.

/// One list for each index from 0.
#[derive(Debug, Default)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Groups items by index, keeping their order.
    pub fn new(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut lists = Self::default();
        lists.fill(count, pairs);
        lists
    }

    /// Becomes what [`Self::new`] gives, in the memory that it has.
    pub fn fill(&mut self, count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) {
        let starts = refill(&mut self.starts, count + 2, 0);
        let count_item = |(index, _)| starts[index as usize + 2] += 1;
        pairs.clone().for_each(count_item);
        let mut total = 0;
        for start in &mut starts[2..] {
            total += *start;
            *start = total;
        }
        // Every item is written below, so the old ones may stay until then.
        self.items.resize(total as usize, T::default());
        let items = &mut self.items[..];
        pairs.for_each(|(index, item)| {
            let next = &mut starts[index as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
    }

    /// The list with this index.
    #[inline]
    pub fn of(&self, index: u32) -> &[T] {
        &self.items[self.range(index)]
    }

    /// The list with this index, for changing its items.
    #[inline]
    pub fn of_mut(&mut self, index: u32) -> &mut [T] {
        let range = self.range(index);
        &mut self.items[range]
    }

    /// The items of all the lists, in order.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Where the list with this index lies in [`Self::items`].
    #[inline]
    pub fn range(&self, index: u32) -> std::ops::Range<usize> {
        self.starts[index as usize] as usize..self.starts[index as usize + 1] as usize
    }
}

/// Makes `list` hold `count` copies of `item`, in the memory that it has.
#[inline]
pub fn refill<T: Clone>(list: &mut Vec<T>, count: usize, item: T) -> &mut [T] {
    list.clear();
    list.resize(count, item);
    list
}
