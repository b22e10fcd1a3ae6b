//! Counts and lists, as messages and command output phrase them.

/// The most items that one condition, event or log line names.
const MAX_ITEMS_IN_MESSAGE: usize = 10;

/// A count with its noun, such as `1 node` or `2 nodes`.
pub fn counted(count: usize, noun: &str) -> String {
    let plural_ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{plural_ending}")
}

/// Lists the first ten of `total` items, and counts the rest as one more item: `a; b; and 3 more`.
///
/// The total is passed separately, so that `items` can be lazy or already cut short.
pub fn listing<T: AsRef<str>>(
    items: impl IntoIterator<Item = T>,
    total: usize,
    separator: &str,
) -> String {
    let format = ListFormat {
        max_items: MAX_ITEMS_IN_MESSAGE,
        separator,
        before_remainder: separator,
    };
    format.join(items, total)
}

/// Lists the first `max_items` items as part of a sentence: `a, b and 3 more`.
pub fn inline_listing<T: AsRef<str>>(items: &[T], max_items: usize) -> String {
    let format = ListFormat {
        max_items,
        separator: ", ",
        before_remainder: " ",
    };
    format.join(items, items.len())
}

/// How a list is punctuated, and where it is cut off.
struct ListFormat<'a> {
    max_items: usize,
    separator: &'a str,
    /// The text between the last listed item and "and 3 more".
    before_remainder: &'a str,
}

impl ListFormat<'_> {
    fn join<T: AsRef<str>>(&self, items: impl IntoIterator<Item = T>, total: usize) -> String {
        let mut text = String::new();
        let mut listed = 0;
        for item in items.into_iter().take(self.max_items) {
            if listed > 0 {
                text.push_str(self.separator);
            }
            text.push_str(item.as_ref());
            listed += 1;
        }

        let remainder = total.saturating_sub(listed);
        if remainder == 0 {
            return text;
        }
        format!("{text}{}and {remainder} more", self.before_remainder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_numbers_below(total: usize) -> String {
        let numbers = (0..total).map(|number| number.to_string());
        listing(numbers, total, ",")
    }

    #[test]
    fn ten_are_named_and_the_rest_counted() {
        assert_eq!(list_numbers_below(10), "0,1,2,3,4,5,6,7,8,9");
        assert_eq!(list_numbers_below(12), "0,1,2,3,4,5,6,7,8,9,and 2 more");
    }

    #[test]
    fn an_inline_listing_has_no_comma_before_the_remainder() {
        assert_eq!(inline_listing(&["a", "b", "c"], 3), "a, b, c");
        assert_eq!(inline_listing(&["a", "b", "c"], 2), "a, b and 1 more");
    }

    #[test]
    fn only_a_count_of_one_is_singular() {
        assert_eq!(counted(0, "node"), "0 nodes");
        assert_eq!(counted(1, "node"), "1 node");
        assert_eq!(counted(2, "node"), "2 nodes");
    }
}
