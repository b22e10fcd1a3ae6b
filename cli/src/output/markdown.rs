//! Writes a Markdown comment in which users' text stays text.
//!
//! Escaping is not enough for that, because code hosts turn `@name` and URLs into mentions and
//! links afterwards. So users' text is only ever put into a block of code.

use super::page::Page;
use super::style::PLAIN;

/// GitHub takes comments of up to 65,536 characters, and the headings need some of those.
const MAX_CODE_BYTES: usize = 58_000;
/// Once the room is used up, further blocks are left out with their headings.
const MIN_BLOCK_BYTES: usize = 200;
/// What a block takes beside its text and its fences, with its heading.
const BLOCK_OVERHEAD_BYTES: usize = 100;
/// A longer run of backticks is broken up, since not every renderer takes a fence of any length.
const MAX_BACKTICKS_IN_A_ROW: usize = 16;

pub(crate) struct Comment<'a> {
    page: &'a mut Page,
    room: usize,
    is_cut_short: bool,
}

impl<'a> Comment<'a> {
    pub(crate) fn new(page: &'a mut Page) -> Self {
        Self {
            page,
            room: MAX_CODE_BYTES,
            is_cut_short: false,
        }
    }

    /// Adds a paragraph of Markdown, which must hold no text from a user.
    pub(crate) fn paragraph(&mut self, markdown: &str) {
        self.page.line(PLAIN, markdown);
        self.page.blank_line();
    }

    /// Adds a heading of our own, and below it any text. An empty text adds nothing.
    pub(crate) fn section(&mut self, heading: &'static str, text: &str) {
        if self.has_room_for(text) {
            self.paragraph(&format!("#### {heading}"));
            self.code_block("text", text);
        }
    }

    /// Like [`Self::section`], for a diff that stays folded until the reader opens it.
    pub(crate) fn folded_diff(&mut self, summary: &'static str, text: &str) {
        if self.has_room_for(text) {
            self.paragraph(&format!("<details><summary>{summary}</summary>"));
            self.code_block("diff", text);
            self.paragraph("</details>");
        }
    }

    pub(crate) fn finish(mut self) {
        if self.is_cut_short {
            self.paragraph("This comment is cut short. Run `kubectl mco plan` to see all of it.");
        }
    }

    fn has_room_for(&mut self, text: &str) -> bool {
        if text.trim().is_empty() {
            return false;
        }
        self.is_cut_short |= self.room < MIN_BLOCK_BYTES;
        self.room >= MIN_BLOCK_BYTES
    }

    fn code_block(&mut self, language: &str, text: &str) {
        let long_run = "`".repeat(MAX_BACKTICKS_IN_A_ROW);
        let text = text.trim_end().replace(&long_run, &format!("{long_run} "));
        let shown = &text[..text.floor_char_boundary(self.room)];
        self.is_cut_short |= shown.len() < text.len();
        self.room = self.room.saturating_sub(shown.len() + BLOCK_OVERHEAD_BYTES);

        // Only a run of backticks that is as long as the fence can end the block.
        let runs = shown.split(|character| character != '`');
        let longest_run = runs.map(str::len).max().unwrap_or_default();
        let fence = "`".repeat(longest_run.max(2) + 1);

        self.page.line(PLAIN, format!("{fence}{language}"));
        for line in shown.lines() {
            self.page.line(PLAIN, line);
        }
        self.paragraph(&fence);
    }
}
