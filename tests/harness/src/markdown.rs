//! The fenced blocks of a page of the docs.

/// One fenced block.
pub struct Block<'a> {
    /// The first word after the opening fence, such as `rust`; empty if there is none.
    pub language: &'a str,
    /// The file that the block is, if its name follows the language.
    pub file: Option<&'a str>,
    /// The line of the opening fence, from 1.
    pub line: usize,
    /// The lines between the fences.
    pub text: String,
}

/// The blocks among `lines`.
pub fn blocks<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<Block<'a>> {
    let (mut lines, mut blocks) = (lines.into_iter().zip(1..), Vec::new());
    let fence = |line: &'a str| line.trim_start().strip_prefix("```");
    while let Some((heading, line)) = lines.find_map(|(text, line)| Some((fence(text)?, line))) {
        let body = lines.by_ref().take_while(|it| fence(it.0).is_none());
        let (language, file) = heading.split_once(' ').unzip();
        blocks.push(Block {
            language: language.unwrap_or(heading),
            file,
            line,
            text: body.flat_map(|it| [it.0, "\n"]).collect(),
        });
    }
    blocks
}
