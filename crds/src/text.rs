//! Phrases for messages.

/// The most items that one message names.
const LISTED: usize = 10;

/// The first ten of `total` items, and how many more there are.
pub fn listing<T: AsRef<str>>(
    items: impl IntoIterator<Item = T>,
    total: usize,
    separator: &str,
) -> String {
    let listed: Vec<_> = items.into_iter().take(LISTED).collect();
    let text = listed
        .iter()
        .map(T::as_ref)
        .collect::<Vec<_>>()
        .join(separator);
    match total.saturating_sub(listed.len()) {
        0 => text,
        more => format!("{text}{separator}and {more} more"),
    }
}

/// `1 node`, `2 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_are_named_and_the_rest_counted() {
        let numbers = |total| listing((0..total).map(|n: usize| n.to_string()), total, ",");
        assert_eq!(numbers(10), "0,1,2,3,4,5,6,7,8,9");
        assert_eq!(numbers(12), "0,1,2,3,4,5,6,7,8,9,and 2 more");
    }
}
