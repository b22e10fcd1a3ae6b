//! The names and signatures of earlier releases, as thin wrappers around their replacements.

use std::path::PathBuf;

use serde_json::Value;

use crate::collection::{Manifests, read_paths};
use crate::inventory::Subfolders;
use crate::parse::{decode_text, parse_documents};
use crate::position::Secrets;
use crate::problem::Problem;

/// Like [`decode_text`], but the error is only the number of the line.
#[deprecated(note = "use `decode_text`")]
pub fn decode(bytes: Vec<u8>) -> Result<String, usize> {
    decode_text(&bytes).map_err(|error| error.line())
}

/// Like [`parse_documents`], but the error is only its message.
#[deprecated(note = "use `parse_documents`")]
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    parse_documents(text).map_err(|error| error.to_string())
}

/// Like [`read_paths`], with `recursive` for [`Subfolders::Include`].
#[deprecated(note = "use `read_paths`")]
pub fn read(paths: &[PathBuf], recursive: bool) -> Manifests {
    let subfolders = if recursive {
        Subfolders::Include
    } else {
        Subfolders::Skip
    };
    read_paths(paths, subfolders)
}

impl Manifests {
    /// Like [`Self::fail_on_errors`], but the error is only its message.
    #[deprecated(note = "use `fail_on_errors`")]
    pub fn take_errors(&mut self) -> Option<String> {
        let errors = self.fail_on_errors().err()?;
        Some(errors.to_string())
    }
}

impl Problem {
    /// Like [`Self::locate_and_sort`], with `reveal` for [`Secrets::Show`].
    #[deprecated(note = "use `locate_and_sort`")]
    pub fn tidy(problems: &mut Vec<Self>, reveal: bool) {
        let secrets = if reveal { Secrets::Show } else { Secrets::Hide };
        Self::locate_and_sort(problems, secrets);
    }
}
