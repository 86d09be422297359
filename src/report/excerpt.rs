//! What the text report shows of a source line. Reports end up in CI logs, so it shows only what is known to be
//! neither a Secret's value nor an `env` value.

use std::ops::Range;

use super::escape::is_unprintable;
use crate::manifest::{Node, Source, Span};

/// How many bytes of a long line are shown around the marked value, and of the value itself.
const CONTEXT: usize = 80;
const ELLIPSIS: &str = "...";

pub struct Excerpt {
    pub text: String,
    pub mark: Range<usize>,
    /// Whether the text before the mark is the line's own, so that the mark's column is right.
    pub keeps_columns: bool,
}

/// `None` if nothing of the line may be shown. `node` is the parsed object that `span` lies in.
pub fn excerpt(source: &Source, span: Span, node: Option<&Node>) -> Option<Excerpt> {
    let (text, line) = (source.text(), source.line_at(span.start()));
    let start = span.start().min(line.end());
    let end = text.floor_char_boundary(span.end().min(line.end()).min(start + CONTEXT));
    let from = text.ceil_char_boundary(start.saturating_sub(CONTEXT).max(line.start()));
    let to = text.floor_char_boundary((end + CONTEXT).min(line.end()));
    let hidden = match node {
        _ if !source.may_hold_secrets() => Vec::new(),
        Some(node) => hidden(text, line, &node.public_spans(line)),
        None => return None,
    };
    let show = |part: Range<usize>| {
        let (mut shown, mut at) = (String::new(), part.start);
        for gap in hidden.iter().filter(|gap| gap.start < part.end && gap.end > part.start) {
            shown += &text[at..gap.start.max(at)];
            shown += ELLIPSIS;
            at = gap.end.min(part.end);
        }
        (shown + &text[at..part.end]).replace(|c| c != '\t' && is_unprintable(c), "\u{fffd}")
    };
    let cut = |is_cut: bool| if is_cut { ELLIPSIS } else { "" };
    let (before, marked) = (format!("{}{}", cut(from > line.start()), show(from..start)), show(start..end));
    Some(Excerpt {
        text: format!("{before}{marked}{}{}", show(end..to), cut(to < line.end())),
        mark: before.len()..before.len() + marked.len(),
        keeps_columns: from == line.start() && hidden.iter().all(|gap| gap.start >= start),
    })
}

/// The stretches of the line that are neither public nor mere punctuation: an `env`, a comment, or another object.
fn hidden(text: &str, line: Span, public: &[Span]) -> Vec<Range<usize>> {
    let (mut gaps, mut at) = (Vec::new(), line.start());
    for (start, end) in public.iter().map(|span| (span.start(), span.end())).chain([(line.end(), line.end())]) {
        let gap = at..start.clamp(at, line.end());
        if text[gap.clone()].contains(|c| !" \t-:,[]{}".contains(c)) {
            let lead = text[gap.clone()].find(|c| !" \t:".contains(c)).unwrap_or(0);
            gaps.push(gap.start + lead..gap.end);
        }
        at = end.clamp(at, line.end());
    }
    gaps
}
