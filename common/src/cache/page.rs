//! Takes one page of a list apart while it arrives, so that only one object is in memory at a time.
//!
//! A page's size can only be limited by a number of objects, and one object may have over a MiB.
//! serde_json cannot pause for more input, so this finds where each object ends. Parsing, and so
//! the judgement of what is valid JSON, is left to serde_json.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use serde::Deserialize;

/// The brackets that are open around each item: that of the page, and that of its list of items.
const AROUND_AN_ITEM: &[u8] = b"{[";

/// What stands in the place of an item that has been taken out of the page.
const PLACEHOLDER: &[u8] = b"0";

/// Takes the items out of the JSON of one page.
#[derive(Default)]
pub(super) struct PageSplitter {
    /// The text so far, without the items that are complete.
    text: Vec<u8>,
    /// Where in `text` the last item began.
    item_start: usize,
    item_count: usize,
    open_brackets: Vec<u8>,
    place: Place,
}

/// Brackets mean nothing inside a string.
#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    OutsideString,
    InString,
    AfterBackslash,
}

/// A page whose items have been taken out.
#[derive(Deserialize)]
struct EmptiedPage {
    metadata: ListMeta,
    /// One placeholder for each item. The key may be null but not missing, or any reply that has
    /// metadata would pass for an empty list.
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<u8>>,
}

impl PageSplitter {
    /// Reads the next part of the page, and gives `on_item` the JSON of each item that ends in it.
    pub(super) fn read(
        &mut self,
        chunk: &[u8],
        mut on_item: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> serde_json::Result<()> {
        for &byte in chunk {
            self.text.push(byte);
            match (self.place, byte) {
                (Place::InString, b'\\') => self.place = Place::AfterBackslash,
                (Place::InString, b'"') => self.place = Place::OutsideString,
                (Place::AfterBackslash, _) | (Place::OutsideString, b'"') => {
                    self.place = Place::InString;
                }
                (Place::OutsideString, b'{' | b'[') => self.open(byte),
                (Place::OutsideString, b'}' | b']') => self.close(&mut on_item)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn open(&mut self, bracket: u8) {
        if self.open_brackets == AROUND_AN_ITEM {
            self.item_start = self.text.len() - 1;
        }
        self.open_brackets.push(bracket);
    }

    fn close(
        &mut self,
        on_item: &mut impl FnMut(&str) -> serde_json::Result<()>,
    ) -> serde_json::Result<()> {
        self.open_brackets.pop();
        if self.open_brackets != AROUND_AN_ITEM {
            return Ok(());
        }

        let item = str::from_utf8(&self.text[self.item_start..]);
        on_item(item.map_err(serde::de::Error::custom)?)?;
        self.item_count += 1;
        self.text.truncate(self.item_start);
        self.text.extend(PLACEHOLDER);
        Ok(())
    }

    /// Returns the page's metadata. Fails unless the page was complete, and the items that were
    /// taken out are exactly its items.
    pub(super) fn finish(self) -> serde_json::Result<ListMeta> {
        let page: EmptiedPage = serde_json::from_slice(&self.text)?;
        if page.items.unwrap_or_default().len() != self.item_count {
            return Err(serde::de::Error::custom(
                "the reply is not a list of objects",
            ));
        }
        Ok(page.metadata)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn split(page: &[u8], chunk_size: usize) -> serde_json::Result<(Vec<Value>, ListMeta)> {
        let mut splitter = PageSplitter::default();
        let mut items = Vec::new();
        for chunk in page.chunks(chunk_size) {
            splitter.read(chunk, |item| {
                items.push(serde_json::from_str(item)?);
                Ok(())
            })?;
        }
        Ok((items, splitter.finish()?))
    }

    #[test]
    fn a_reply_without_items_is_no_empty_list() {
        assert!(split(br#"{"kind": "Status", "metadata": {}}"#, 8).is_err());
        assert!(split(br#"{"metadata": {}, "items": null}"#, 8).is_ok());
    }

    fn awkward_items() -> Vec<Value> {
        vec![
            json!({"brackets": "}]{[", "quote": "\"}", "backslash": "\\", "}": "größe"}),
            json!({}),
            json!({"items": [{"nested": [[], {}]}], "metadata": {"continue": "wrong"}}),
        ]
    }

    #[test]
    fn a_page_gives_the_same_items_however_it_is_cut_into_chunks() {
        let items = json!(awkward_items());
        let metadata = json!({"resourceVersion": "7", "continue": "next"});
        // The API server puts the metadata first for its own kinds, and last for custom ones.
        let pages = [
            format!(r#"{{"kind":"List","metadata":{metadata},"items":{items}}}"#),
            format!("{{ \"items\": {items:#},\n \"metadata\": {metadata:#} }}\n"),
        ];

        for page in pages {
            for chunk_size in 1..=page.len() {
                let (found, metadata) = split(page.as_bytes(), chunk_size).unwrap();
                assert_eq!(found, awkward_items());
                assert_eq!(metadata.resource_version.unwrap(), "7");
                assert_eq!(metadata.continue_.unwrap(), "next");
            }
        }
    }

    #[test]
    fn a_page_that_is_cut_short_anywhere_fails() {
        let page = json!({"metadata": {}, "items": awkward_items()}).to_string();

        for length in 0..page.len() {
            assert!(split(&page.as_bytes()[..length], 8).is_err(), "{length}");
        }
    }

    #[test]
    fn an_empty_page_has_no_items_and_anything_but_a_list_of_objects_fails() {
        let count = |page: &str| split(page.as_bytes(), 8).map(|(items, _)| items.len()).ok();

        assert_eq!(count(r#"{"metadata": {}, "items": []}"#), Some(0));
        assert_eq!(count(r#"{"metadata": {}, "items": null}"#), Some(0));
        assert_eq!(count(r#"{"metadata": {}, "items": [{}, 0]}"#), None);
        assert_eq!(
            count(r#"{"metadata": {}, "items": [], "others": [{}]}"#),
            None
        );
        assert_eq!(count("}]<html>"), None);
    }
}
