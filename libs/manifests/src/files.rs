//! Reads the bytes of files, folders and standard input, with a limit on their size.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::collection::Manifests;
use crate::problem::Problem;

const MAX_FILE_BYTES: u64 = 256 << 20;
const MIN_CHUNK_BYTES: u64 = 64 << 10;
const MAX_CHUNK_BYTES: u64 = 8 << 20;

/// `read_to_end` doubles a buffer that is full, so each chunk leaves this much of it unused.
const SPARE_BYTES: usize = 32;

/// Whether to read the folders inside a folder too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subfolders {
    /// Read only the files directly in the folder.
    Skip,
    /// Read the files at any depth, as `kubectl -R` does.
    Include,
}

/// Reads each path: a file, a folder of manifests, or `-` for standard input.
pub fn read_paths(paths: &[PathBuf], subfolders: Subfolders) -> Manifests {
    let mut manifests = Manifests::default();
    for path in paths {
        if path == Path::new("-") {
            let contents = read_with_limit(io::stdin().lock(), 0);
            add_contents(&mut manifests, "<stdin>", contents);
        } else if path.is_dir() {
            add_folder(&mut manifests, path, subfolders);
        } else {
            add_file(&mut manifests, path);
        }
    }
    manifests
}

fn add_folder(manifests: &mut Manifests, folder: &Path, subfolders: Subfolders) {
    let max_depth = match subfolders {
        Subfolders::Skip => 1,
        Subfolders::Include => usize::MAX,
    };
    let entries = WalkDir::new(folder)
        .min_depth(1)
        .max_depth(max_depth)
        .sort_by_file_name();

    let mut files_found = 0_usize;
    for entry in entries {
        match entry {
            Ok(entry) if is_manifest_file(entry.path()) => {
                files_found += 1;
                add_file(manifests, entry.path());
            }
            Ok(_) => {}
            Err(error) => manifests.problems.push(unreadable_entry(folder, error)),
        }
    }

    if files_found == 0 {
        manifests.problems.push(empty_folder(folder, subfolders));
    }
}

fn is_manifest_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    matches!(extension.to_str(), Some("json" | "yaml" | "yml")) && !path.is_dir()
}

fn add_file(manifests: &mut Manifests, path: &Path) {
    add_contents(manifests, &path.to_string_lossy(), read_file(path));
}

fn add_contents(manifests: &mut Manifests, name: &str, contents: io::Result<Vec<u8>>) {
    match contents {
        Ok(bytes) => manifests.add(name, bytes),
        Err(error) => manifests.problems.push(unreadable(name, &error)),
    }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    read_with_limit(file, size)
}

/// Reads to the end of the input, or fails once it is past the limit.
///
/// The buffer grows by chunks and not by doubling, so that an endless stream is refused with
/// little more than the limit in memory.
fn read_with_limit(mut reader: impl Read, expected_size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // Asking for one byte more than expected finds the end of a plain file in the first round.
    let mut chunk_size = expected_size + 1;
    loop {
        bytes.try_reserve_exact(chunk_size as usize + SPARE_BYTES)?;
        let bytes_read = reader.by_ref().take(chunk_size).read_to_end(&mut bytes)?;

        let total = bytes.len() as u64;
        if total > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if (bytes_read as u64) < chunk_size {
            return Ok(bytes);
        }
        chunk_size = total.clamp(MIN_CHUNK_BYTES, MAX_CHUNK_BYTES);
    }
}

fn unreadable(name: &str, error: &io::Error) -> Problem {
    if error.kind() == io::ErrorKind::FileTooLarge {
        let remedy = "split it into several files";
        Problem::in_file(name, "it is larger than 256 MiB", remedy)
    } else if name.contains("://") {
        let remedy = "download it, or pipe it to -f -";
        Problem::in_file(name, "addresses are not fetched", remedy)
    } else {
        let remedy = "check the path and its permissions";
        Problem::in_file(name, &format!("cannot read it: {error}"), remedy)
    }
}

fn unreadable_entry(folder: &Path, error: walkdir::Error) -> Problem {
    let path = error.path().unwrap_or(folder).to_owned();
    let cause = error.into_io_error().unwrap_or(io::ErrorKind::Other.into());
    unreadable(&path.to_string_lossy(), &cause)
}

fn empty_folder(folder: &Path, subfolders: Subfolders) -> Problem {
    let problem = "the folder has no .yaml, .yml or .json file";
    let remedy = match subfolders {
        Subfolders::Skip => "name the files themselves, or add -R for folders below",
        Subfolders::Include => "name the files themselves",
    };
    Problem::in_file(&folder.to_string_lossy(), problem, remedy)
}
