//! Reads the local files that a Butane config names.
//!
//! A config may come from a stranger's pull request, and its contents end up in a comment. So
//! nothing is read unless the user names a folder, and no path or link may lead out of that.

use std::io;
use std::path::{Path, PathBuf};

use mco_crds::diagnostic::{FieldPath, quoted};
use serde_json::Value;

use super::Translator;
use crate::inventory::read_file;

/// The renderer refuses a larger file, so reading and encoding one would only waste time.
const MAX_LOCAL_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, thiserror::Error)]
enum LocalError {
    #[error("leads out of --files-dir")]
    Outside,
    #[error("is not a regular file")]
    NotAFile,
    #[error("is larger than 64 MiB")]
    TooLarge,
    #[error("cannot be read in --files-dir: {0}")]
    Unreadable(#[from] io::Error),
}

impl Translator<'_> {
    /// The real path of the file or folder that the value at `field` names.
    pub(super) fn locate(&mut self, name: &Value, field: &FieldPath) -> Option<PathBuf> {
        let Some(name) = name.as_str() else {
            self.error(
                field,
                "this is not a path",
                "write a path inside --files-dir",
            );
            return None;
        };
        let Some(files_dir) = self.files_dir else {
            let problem = "this names a local file, so the config is left out";
            self.leave_untranslated(field, problem, "pass the file's folder with --files-dir");
            return None;
        };
        let located = locate_inside(files_dir, name);
        self.report(located, name, field)
    }

    /// The bytes of the file that the value at `field` names.
    pub(super) fn read_local(&mut self, name: &Value, field: &FieldPath) -> Option<Vec<u8>> {
        let path = self.locate(name, field)?;
        self.read_located(&path, name.as_str()?, field)
    }

    /// The bytes of a file that is known to be inside `--files-dir`, where it is called `name`.
    pub(super) fn read_located(
        &mut self,
        path: &Path,
        name: &str,
        field: &FieldPath,
    ) -> Option<Vec<u8>> {
        self.report(read_regular_file(path), name, field)
    }

    /// Like [`Self::read_local`], for a file that must be text.
    pub(super) fn read_local_text(&mut self, name: &Value, field: &FieldPath) -> Option<String> {
        let text = String::from_utf8(self.read_local(name, field)?).ok();
        if text.is_none() {
            self.error(field, "the file is not UTF-8 text", "save it as UTF-8");
        }
        text
    }

    fn report<T>(
        &mut self,
        result: Result<T, LocalError>,
        name: &str,
        field: &FieldPath,
    ) -> Option<T> {
        if let Err(error) = &result {
            let problem = format!("{} {error}", quoted(name));
            self.error(field, &problem, "check the path, and --files-dir");
        }
        result.ok()
    }
}

fn locate_inside(files_dir: &Path, name: &str) -> Result<PathBuf, LocalError> {
    let files_dir = files_dir.canonicalize()?;
    // Butane reads an absolute path from `--files-dir` too.
    let relative_path = Path::new(name.trim_start_matches('/'));

    // Each folder on the way must be inside, or an error would tell what exists outside.
    let mut real_path = files_dir.clone();
    for component in relative_path.components() {
        real_path = real_path.join(component).canonicalize()?;
        if !real_path.starts_with(&files_dir) {
            return Err(LocalError::Outside);
        }
    }
    Ok(real_path)
}

fn read_regular_file(path: &Path) -> Result<Vec<u8>, LocalError> {
    let metadata = path.symlink_metadata()?;
    if !metadata.is_file() {
        return Err(LocalError::NotAFile);
    }
    if metadata.len() > MAX_LOCAL_FILE_BYTES {
        return Err(LocalError::TooLarge);
    }
    Ok(read_file(path)?)
}
