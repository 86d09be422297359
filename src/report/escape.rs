//! Keeps text from the input from acting on whatever shows a report.

use std::borrow::Cow;
use std::io::{self, Write};

use serde::Serialize;

/// Characters that steer a terminal, break or reorder a line, or that XML forbids.
pub(super) fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Text from the input as one harmless line, with escapes such as `\n` in place of what cannot be shown.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::new();
    for character in text.chars() {
        if is_unprintable(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    Cow::Owned(shown)
}

/// Writes indented JSON and a newline. JSON itself asks only for the C0 controls to be escaped.
pub(super) fn write_json(value: &impl Serialize, out: &mut impl Write) -> io::Result<()> {
    let text = serde_json::to_string_pretty(value)?;
    let mut written = 0;
    for (at, found) in text.match_indices(|character| character != '\n' && is_unprintable(character)) {
        out.write_all(&text.as_bytes()[written..at])?;
        found.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
        written = at + found.len();
    }
    writeln!(out, "{}", &text[written..])
}
