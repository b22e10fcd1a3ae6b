//! Finds the links and the headings in a Markdown page.

use std::collections::BTreeSet;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub(crate) struct Page {
    /// The links and images that point into the repository.
    pub(crate) relative_links: Vec<Link>,
    /// The anchor of each heading, as GitHub makes it.
    pub(crate) anchors: BTreeSet<String>,
}

#[derive(Debug)]
pub(crate) struct Link {
    destination: String,
    /// The link's text, if that begins with code.
    code: Option<String>,
}

impl Page {
    pub(crate) fn read(path: &Path) -> Self {
        let markdown = std::fs::read_to_string(path).unwrap();
        let events: Vec<Event> = Parser::new_ext(&markdown, Options::ENABLE_TABLES).collect();

        let mut relative_links = Vec::new();
        let mut anchors = BTreeSet::new();
        for (index, event) in events.iter().enumerate() {
            let following = &events[index + 1..];
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains("://") =>
                {
                    let mut link = Link::to(dest_url);
                    if let Some(Event::Code(code)) = following.first() {
                        link.code = Some(code.to_string());
                    }
                    relative_links.push(link);
                }
                Event::Start(Tag::Heading { .. }) => {
                    anchors.insert(anchor_of(&heading_text(following)));
                }
                _ => {}
            }
        }
        Self {
            relative_links,
            anchors,
        }
    }
}

impl Link {
    pub(crate) fn to(destination: &str) -> Self {
        Self {
            destination: destination.to_owned(),
            code: None,
        }
    }

    /// The part before any `#`. It is empty in a link within one page.
    pub(crate) fn path(&self) -> &str {
        self.destination.split('#').next().unwrap()
    }

    pub(crate) fn anchor(&self) -> Option<&str> {
        self.destination.split('#').nth(1)
    }

    /// The last part of a name such as `Inputs::render`, if that is the text of a link to source.
    pub(crate) fn rust_name(&self) -> Option<&str> {
        let code = self.code.as_deref()?;
        if !self.path().ends_with(".rs") || code.ends_with(".rs") {
            return None;
        }
        code.rsplit("::").next()
    }
}

/// The text from the start of `events` to the end of the heading.
fn heading_text(events: &[Event]) -> String {
    let mut text = String::new();
    for event in events {
        match event {
            Event::Text(part) | Event::Code(part) => text.push_str(part),
            Event::End(TagEnd::Heading(_)) => break,
            _ => {}
        }
    }
    text
}

fn anchor_of(heading: &str) -> String {
    let mut anchor = heading.to_lowercase().replace(' ', "-");
    anchor.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
    anchor
}
