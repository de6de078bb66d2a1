//! Watches the lines of a text for headers.

use super::dialect::{Dialect, Mark, escaping, is_ruling};
use super::header::{Header, is_no_header};
use crate::matching::Text;

const MAX_HEADER_BYTES: usize = 2048;
/// A longer run is read in parts of this length, which as a power of two changes no escape.
const MAX_BACKSLASHES: usize = 16;
/// Of lines that are alike, the first may be a sentence with a comma, and the third is a row.
const HEADERS_IN_A_RUN: usize = 2;

/// Lines in a row that could each be a header, and have the same columns.
#[derive(Clone, Copy)]
struct Run {
    dialect: Dialect,
    width: usize,
    lines: usize,
}

#[derive(Clone)]
pub(crate) struct Lines {
    /// Whether a `\n` spelled with a backslash ends a line too.
    reads_escapes: bool,
    read_to: usize,
    /// Of the line that has begun.
    start: usize,
    /// Whether that line is the first, or follows a blank one or a fence.
    starts_block: bool,
    run: Option<Run>,
    /// Where in that line a block began, after what may have been a sentence.
    edge: Option<usize>,
    /// The line break that the part of a line after its edge is still to be judged at.
    again: Option<(usize, usize)>,
}

impl Lines {
    pub fn new(reads_escapes: bool) -> Self {
        let (read_to, start, run, edge, again) = Default::default();
        Self { reads_escapes, read_to, start, starts_block: true, run, edge, again }
    }

    /// Passes over the new text if no line can end in it.
    #[inline(always)]
    pub fn skip(&mut self, text: Text) -> bool {
        let new = text.bytes_from(self.read_to);
        let is_idle = !new.iter().any(|byte| matches!(byte, b'\n' | b'\\'));
        self.read_to = if is_idle { text.end() } else { self.read_to };
        is_idle
    }

    /// The next line that ends in `text` and may be a header.
    pub fn next<'a>(&mut self, text: Text<'a>) -> Option<Header<'a>> {
        loop {
            if self.again.is_some() {
                (self.starts_block, self.run) = (true, None);
            }
            let (end, backslashes) = self.again.take().or_else(|| self.next_break(text))?;
            self.again = self.edge.map(|_| (end, backslashes));
            let next_start = self.edge.take().unwrap_or(self.read_to);
            let start = std::mem::replace(&mut self.start, next_start);
            let line = text.slice(start.max(text.floor(end.saturating_sub(MAX_HEADER_BYTES)))..end);
            let in_string = (backslashes > 0).then(|| own_string(line, backslashes)).flatten();
            if in_string.is_some() {
                (self.starts_block, self.run) = (true, None);
            } else if end - start > MAX_HEADER_BYTES {
                (self.starts_block, self.run) = (false, None);
                continue;
            }
            if let Some(header) = self.judge(in_string.unwrap_or(line), backslashes) {
                return Some(header);
            }
        }
    }

    /// One block ends where the text so far does. After a sentence, a line may start there. The
    /// whole line is judged too, as the full stop may be that of `Acct.`.
    pub fn add_edge(&mut self, text: Text) {
        if self.read_to == text.end() && text.before(text.end()).ends_with(['.', ':', '!', '?']) {
            self.edge = Some(text.end());
        }
    }

    /// The offset before which the text is not needed again.
    pub fn retain_from(&self) -> usize {
        self.start.max(self.read_to.saturating_sub(MAX_HEADER_BYTES + MAX_BACKSLASHES))
    }

    /// Moves past the next line break. Returns where that starts, and its backslashes.
    fn next_break(&mut self, text: Text) -> Option<(usize, usize)> {
        loop {
            let new = text.bytes_from(self.read_to);
            let escape = if self.reads_escapes { b'\\' } else { b'\n' };
            let Some(at) = memchr::memchr2(b'\n', escape, new) else {
                self.read_to = text.end();
                return None;
            };
            let run = new[at..].iter().take(MAX_BACKSLASHES).take_while(|it| **it == b'\\').count();
            self.read_to += at;
            // A run that is cut is read again.
            let next = *new.get(at + run)?;
            self.read_to += run;
            if run == 0 || next == b'n' {
                self.read_to += 1;
                return Some((self.read_to - 1 - escaping(run), escaping(run)));
            }
        }
    }

    fn judge<'a>(&mut self, line: &'a str, backslashes: usize) -> Option<Header<'a>> {
        let is_indented = line.starts_with([' ', '\t']);
        let line = line.strip_suffix('r').and_then(|it| unescaped(it, backslashes)).unwrap_or(line);
        let line = trimmed(line.strip_prefix('\u{feff}').unwrap_or(line));
        let is_gap = line.is_empty() || line.starts_with("```");
        let starts_block = std::mem::replace(&mut self.starts_block, is_gap) && !is_indented;
        let before = self.run.take();
        if is_gap {
            return None;
        }
        if line.bytes().all(is_ruling) {
            self.run = before.map(|run| Run { lines: HEADERS_IN_A_RUN, ..run });
            return None;
        }
        let is_in_body = |run: &Run| run.dialect.is_markdown() && run.lines >= HEADERS_IN_A_RUN;
        if line.starts_with('|') && before.as_ref().is_some_and(is_in_body) {
            self.run = before;
            return None;
        }
        if is_no_header(line.as_bytes()) {
            return None;
        }
        let header = Header::parse(line, backslashes, starts_block, self.read_to)?;
        let Header { dialect, width, .. } = header;
        let alike = before.filter(|run| run.dialect == dialect && run.width == width);
        let lines = alike.map_or(0, |run| run.lines) + 1;
        self.run = Some(Run { dialect, width, lines });
        (lines <= HEADERS_IN_A_RUN).then_some(header)
    }
}

/// Without spaces and carriage returns at its ends. A tab there may be a separator.
fn trimmed(line: &str) -> &str {
    let is_kept = |byte: u8| byte != b' ' && byte != b'\r';
    let start = line.bytes().position(is_kept).unwrap_or(0);
    &line[start..line.bytes().rposition(is_kept).map_or(0, |last| last + 1)]
}

/// `text` without the backslashes of an escape at its end, if it has those.
fn unescaped(text: &str, backslashes: usize) -> Option<&str> {
    let run = text.len() - text.trim_end_matches('\\').len();
    (run > 0 && escaping(run) == backslashes).then(|| &text[..text.len() - backslashes])
}

/// The part of a line after the quote that opens its string, if the line has that quote.
fn own_string(line: &str, backslashes: usize) -> Option<&str> {
    let dialect = Dialect { separator: None, backslashes };
    let is_outer = |at: &usize| {
        let run = at - line[..*at].trim_end_matches('\\').len();
        dialect.mark(run, b'"').0 == Mark::End
    };
    memchr::memrchr_iter(b'"', line.as_bytes()).find(is_outer).map(|at| &line[at + 1..])
}
