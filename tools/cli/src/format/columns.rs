//! Pads the cells of neighbouring rows so that they stand in columns.

use super::lines::Line;

const INDENT: &str = "    ";
/// The most padding after a cell. A row that would need more starts a new table, so that one long
/// row does not pull the others apart.
const MAX_PADDING: usize = 32;

/// The text of `lines`. A blank line ends a table, and a comment between rows does not.
pub fn align(mut lines: Vec<Line<'_>>) -> String {
    let is_row = |line: &&mut Line<'_>| line.is_blank() || !line.cells.is_empty();
    let mut rows = Vec::from_iter(lines.iter_mut().filter(is_row));
    for table in rows.chunk_by_mut(|a, b| (a.indent, a.table) == (b.indent, b.table)) {
        let mut open: Vec<_> = table.iter_mut().map(|row| &mut **row).collect();
        while !open.is_empty() {
            open.retain(|row| row.cells.len() > 1);
            pad(&mut open);
            for row in &mut open {
                let next = row.cells.remove(1);
                row.cells[0].extend([" ", &next]);
            }
        }
        let is_commented = |row: &Line<'_>| !row.cells.is_empty() && !row.comment.is_empty();
        table
            .chunk_by_mut(|a, b| is_commented(a) && is_commented(b))
            .for_each(pad);
    }
    let mut text = String::new();
    for line in &lines {
        let code = line.cells.concat();
        let gap = !code.is_empty() && !line.comment.is_empty();
        if !line.is_blank() {
            text += &INDENT.repeat(line.indent);
        }
        text.extend([&*code, if gap { " " } else { "" }, line.comment, "\n"]);
    }
    text
}

/// Gives one width to the first cells of `rows`.
fn pad(mut rows: &mut [&mut Line<'_>]) {
    let width = |row: &Line<'_>| row.cells[0].chars().count();
    while rows.len() > 1 {
        let (mut least, mut most, mut count) = (usize::MAX, 0, 0);
        while let Some(next) = rows.get(count).map(|row| width(row))
            && most.max(next) - least.min(next) <= MAX_PADDING
        {
            (least, most, count) = (least.min(next), most.max(next), count + 1);
        }
        let (alike, rest) = rows.split_at_mut(count);
        for row in alike {
            let padding = " ".repeat(most - width(row));
            row.cells[0] += &padding;
        }
        rows = rest;
    }
}
