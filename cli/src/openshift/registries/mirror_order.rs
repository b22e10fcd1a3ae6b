//! Merges several lists of mirrors for one source into one order that respects them all.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// The mirrors in the order in which they are tried. Where the lists leave a choice or contradict
/// each other, the names decide. So the order of the lists makes no difference.
pub(super) fn merge_mirrors<'a>(source: &'a str, lists: &[&'a [String]]) -> Vec<&'a str> {
    let mut graph = Precedence::default();
    for list in lists {
        let mut names: Vec<&str> = list.iter().map(String::as_str).collect();
        if !names.contains(&source) {
            names.push(source);
        }
        for pair in names.windows(2) {
            graph.add(pair[0], pair[1]);
        }
    }

    let mut order = graph.into_order();
    // The source is tried last without being listed.
    if order.last() == Some(&source) {
        order.pop();
    }
    order
}

#[derive(Default)]
struct Precedence<'a> {
    /// For each name that has no place yet, the others without one that must come before it.
    waiting_for: BTreeMap<&'a str, BTreeSet<&'a str>>,
    followers: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Precedence<'a> {
    fn add(&mut self, earlier: &'a str, later: &'a str) {
        self.waiting_for.entry(earlier).or_default();
        self.waiting_for.entry(later).or_default().insert(earlier);
        self.followers.entry(earlier).or_default().insert(later);
    }

    fn into_order(mut self) -> Vec<&'a str> {
        let mut ready = VecDeque::new();
        for (&name, earlier_names) in &self.waiting_for {
            if earlier_names.is_empty() {
                ready.push_back(name);
            }
        }

        let mut order = Vec::new();
        // If no name is ready, the rest form a cycle, which is broken at the smallest name.
        while let Some(name) = ready
            .pop_front()
            .or(self.waiting_for.keys().next().copied())
        {
            self.waiting_for.remove(name);
            order.push(name);

            for follower in self.followers.remove(name).unwrap_or_default() {
                if let Some(earlier_names) = self.waiting_for.get_mut(follower)
                    && earlier_names.remove(name)
                    && earlier_names.is_empty()
                {
                    ready.push_back(follower);
                }
            }
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each list is written as a word whose letters are the mirrors. The source is `s`.
    fn order_of(words: &[&str]) -> String {
        let lists: Vec<Vec<String>> = words
            .iter()
            .map(|word| word.chars().map(String::from).collect())
            .collect();
        let lists: Vec<_> = lists.iter().map(Vec::as_slice).collect();
        merge_mirrors("s", &lists).concat()
    }

    #[test]
    fn every_list_keeps_its_order_whatever_the_order_of_the_lists() {
        assert_eq!(order_of(&["bc", "ab"]), "abc");
        assert_eq!(order_of(&["ab", "bc"]), "abc");
        assert_eq!(order_of(&["za", "y"]), "yza");
    }

    #[test]
    fn a_contradiction_is_settled_by_name() {
        assert_eq!(order_of(&["ba", "ab"]), "ab");
    }

    #[test]
    fn the_source_is_listed_unless_it_comes_last() {
        assert_eq!(order_of(&["asb"]), "asb");
        assert_eq!(order_of(&["abs"]), "ab");
    }
}
