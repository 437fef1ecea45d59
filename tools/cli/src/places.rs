//! Places in a description as files and lines, quickly enough to ask for every form.

use std::path::Path;

use isagen_gen::syntax::source::{Place, Sources};

pub struct Places {
    /// Each file's path from the folder of the first, and where its lines start.
    files: Vec<(String, Vec<u32>)>,
}

impl Places {
    pub fn new(sources: &Sources) -> Self {
        let first = sources.files.first().map(|file| &*file.location.path);
        let folder = first.and_then(Path::parent).unwrap_or(Path::new(""));
        let files = sources.files.iter().map(|file| {
            let starts = file.text.match_indices('\n').map(|(at, _)| at as u32 + 1);
            (file.location.shown(folder), starts.collect())
        });
        Self {
            files: files.collect(),
        }
    }

    /// The path of the file with this index.
    pub fn path(&self, file: u32) -> &str {
        &self.files[file as usize].0
    }

    /// The line that `place` starts on, counted from 1.
    pub fn line(&self, place: Place) -> usize {
        let starts = &self.files[place.file as usize].1;
        1 + starts.partition_point(|&start| start <= place.start)
    }
}
