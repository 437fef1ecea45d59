//! Many short lists in one allocation.

/// One list for each index from 0.
#[derive(Debug, Default)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// Groups items by index, keeping their order.
    pub fn new(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0u32; count + 2];
        let count_item = |(index, _)| starts[index as usize + 2] += 1;
        pairs.clone().for_each(count_item);
        for index in 2..starts.len() {
            starts[index] += starts[index - 1];
        }
        let mut items = vec![T::default(); starts[count + 1] as usize];
        pairs.for_each(|(index, item)| {
            let next = &mut starts[index as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        Self { starts, items }
    }

    /// The list with this index.
    #[inline]
    pub fn of(&self, index: u32) -> &[T] {
        let index = index as usize;
        &self.items[self.starts[index] as usize..self.starts[index + 1] as usize]
    }
}
