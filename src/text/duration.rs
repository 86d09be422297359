//! Lengths of time, as flags and the policy write them.

use jiff::{SignedDuration, Span, SpanRelativeTo};

/// Reads `250ms`, `90m`, `7d` and the like. Only 0 needs no unit, and none is negative.
pub fn parse(text: &str) -> Option<SignedDuration> {
    let span = if text == "0" { Span::new() } else { text.parse().ok()? };
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok().filter(|length| !length.is_negative())
}
