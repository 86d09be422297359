//! The `primaryLocationLineHash` by which GitHub's code scanning knows an alert again after the file has changed.
//! It equals what `github/codeql-action` computes, so an alert is the same however its report was uploaded.

use foldhash::HashMap;

/// How many UTF-16 units from the start of a line count, spaces and tabs aside.
const WINDOW: usize = 100;
const BASE: u64 = 37;
const END_OF_FILE: u16 = u16::MAX;
const LINE_FEED: u16 = b'\n' as u16;

/// One for each line. Equal hashes are numbered.
pub(super) fn line_hashes(text: &str) -> Vec<String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace([' ', '\t'], "");
    let units: Vec<u16> = text.encode_utf16().chain([END_OF_FILE]).chain([0; WINDOW]).collect();
    let later_starts = units.iter().enumerate().filter(|(_, unit)| **unit == LINE_FEED).map(|(at, _)| at + 1);
    let mut seen: HashMap<u64, usize> = HashMap::default();
    let hash = |start: usize| {
        let hash = units[start..start + WINDOW]
            .iter()
            .fold(0, |hash, unit| BASE.wrapping_mul(hash).wrapping_add((*unit).into()));
        format!("{hash:x}:{}", seen.entry(hash).and_modify(|times| *times += 1).or_insert(1))
    };
    [0].into_iter().chain(later_starts).map(hash).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The hashes are those that `github/codeql-action` expects of its own function.
    #[test]
    fn hashes_are_those_of_code_scanning() {
        assert_eq!(line_hashes(""), ["c129715d7a2bc9a3:1"]);
        let hashes = ["271789c17abda88f:1", "54703d4cd895b18:1", "180aee12dab6264:1", "a23a3dc5e078b07b:1"];
        assert_eq!(line_hashes(" a\nb\r\n  \t\tc\n d"), hashes);
        assert_eq!(line_hashes(&"Lorem ipsum dolor sit amet.\n".repeat(10))[5], "a7f2ff13bc495cf2:6");
    }
}
