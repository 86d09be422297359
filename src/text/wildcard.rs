//! Names with a wildcard at either end.

/// Whether `text` is `pattern`, where a `*` at the start or the end of the pattern stands for any text.
pub fn matches(pattern: &str, text: &str) -> bool {
    match pattern.strip_prefix('*') {
        Some(rest) => rest.strip_suffix('*').map_or_else(|| text.ends_with(rest), |middle| text.contains(middle)),
        None => pattern.strip_suffix('*').map_or(pattern == text, |start| text.starts_with(start)),
    }
}

pub fn any(patterns: &[impl AsRef<str>], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern.as_ref(), text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcard_stands_only_at_an_end() {
        for pattern in ["a.io/b", "a.io/*", "*/b", "*.io/*", "*"] {
            assert!(matches(pattern, "a.io/b"), "{pattern}");
        }
        for pattern in ["a.io", "b*", "*a", "*.com/*", "a*b"] {
            assert!(!matches(pattern, "a.io/b"), "{pattern}");
        }
    }
}
