//! Cuts the output of `kubectl get -o yaml` into short lists, so that the file is never in memory whole.
//!
//! kubectl starts each item with a dash in the first column, and indents everything within it. So the cuts need no parser.

use std::io::{self, BufRead, Read};

use crate::manifest::MAX_BYTES;

const HEAD: [&str; 2] = ["apiVersion: v1", "items:"];

/// Whether the text begins as kubectl begins a list.
pub fn is_list(start: &[u8]) -> bool {
    let mut lines = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start).split(|&byte| byte == b'\n');
    HEAD.iter().all(|head| lines.next().is_some_and(|line| line.trim_ascii_end() == head.as_bytes()))
}

/// YAML that can be read by itself.
pub struct Piece {
    pub text: Vec<u8>,
    /// What must be added to its line numbers to give those of the file.
    pub lines_before: usize,
}

pub struct Pieces<R> {
    input: R,
    /// A piece ends with the first item that takes it past this.
    piece_bytes: usize,
    next: Piece,
    lines_read: usize,
    is_in_items: bool,
}

impl<R: BufRead> Pieces<R> {
    pub fn new(input: R, piece_bytes: usize) -> Self {
        Self {
            input,
            piece_bytes,
            next: Piece { text: Vec::new(), lines_before: 0 },
            lines_read: 0,
            is_in_items: false,
        }
    }

    /// `None` at the end. A piece that has no place for a cut is given up on just past [`MAX_BYTES`].
    pub fn next(&mut self) -> io::Result<Option<Piece>> {
        let mut has_item = self.is_in_items;
        loop {
            let (start, text) = (self.next.text.len(), &mut self.next.text);
            let room = (MAX_BYTES + 1).saturating_sub(start);
            if self.input.by_ref().take(room as u64).read_until(b'\n', text)? == 0 {
                return Ok((start > 0).then(|| Piece { text: std::mem::take(text), ..self.next }));
            }
            self.lines_read += 1;
            match &text[start..] {
                [b'-', b' ', ..] if self.is_in_items && has_item && start > self.piece_bytes => {
                    return Ok(Some(self.cut(start)));
                }
                [b'-', b' ', ..] => has_item = true,
                [b' ' | b'#' | b'\r' | b'\n', ..] => {}
                line => {
                    let is_list = text[..start].trim_ascii_end().ends_with(HEAD[0].as_bytes());
                    (self.is_in_items, has_item) = (is_list && line.trim_ascii_end() == HEAD[1].as_bytes(), false);
                }
            }
        }
    }

    /// Ends the piece before the item that begins at `start`, and opens a new list with that item.
    fn cut(&mut self, start: usize) -> Piece {
        let mut text = format!("{}\n", HEAD.join("\n")).into_bytes();
        text.extend(self.next.text.splice(start.., *b"kind: List\n"));
        std::mem::replace(&mut self.next, Piece { text, lines_before: self.lines_read - 1 - HEAD.len() })
    }
}
