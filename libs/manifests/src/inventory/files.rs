//! Reads the bytes of files, folders and standard input, with a limit on their size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::{Inventory, Purpose, Subfolders};
use crate::problem::Problem;

const MAX_FILE_BYTES: u64 = 256 << 20;
const MIN_CHUNK_BYTES: u64 = 64 << 10;
const MAX_CHUNK_BYTES: u64 = 8 << 20;

/// `read_to_end` doubles a buffer that is full, so each chunk leaves this much of it unused.
const SPARE_BYTES: usize = 32;

impl Inventory {
    /// Reads a file, a folder of manifests, or `-` for standard input.
    pub fn read(&mut self, path: &Path) {
        if path == Path::new("-") {
            self.read_standard_input();
        } else if self.options.excludes_named(path) {
            // There is nothing to read.
        } else if path.is_dir() {
            self.read_folder(path);
        } else {
            self.add_contents(&path.to_string_lossy(), read_file(path));
        }
    }

    /// Like [`Self::read`], for a path that a person has picked. In a review, such a file is expected
    /// to hold our kinds, so it is reported if it does not parse or is meant for another tool.
    pub fn read_named(&mut self, path: &Path) {
        self.expects_our_kinds = !path.is_dir();
        self.read(path);
        self.expects_our_kinds = false;
    }

    /// A program that fails prints nothing, and a preview must not take that for "no change".
    fn read_standard_input(&mut self) {
        let name = "<stdin>";
        let contents = read_with_limit(io::stdin().lock(), 0);
        if self.options.purpose == Purpose::Preview && contents.as_ref().is_ok_and(Vec::is_empty) {
            let remedy = "check the program that writes it";
            return self
                .problems
                .push(Problem::in_file(name, "it is empty", remedy));
        }
        self.add_contents(name, contents);
    }

    fn read_folder(&mut self, folder: &Path) {
        let options = self.options.clone();
        let max_depth = match options.subfolders {
            Subfolders::Skip => 1,
            Subfolders::Include => usize::MAX,
        };
        let entries = WalkDir::new(folder)
            .min_depth(1)
            .max_depth(max_depth)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git" && !options.excludes(entry.path()));

        let mut files_found = 0_usize;
        for entry in entries {
            match entry {
                Ok(entry) if self.should_read(&entry) => {
                    files_found += 1;
                    let path = entry.path();
                    self.add_contents(&path.to_string_lossy(), read_file(path));
                }
                Ok(_) => {}
                Err(error) => self.problems.push(unreadable_entry(folder, error)),
            }
        }

        if files_found == 0 && options.exclusions.is_empty() {
            self.problems.push(empty_folder(folder, options.subfolders));
        }
    }

    fn should_read(&self, entry: &DirEntry) -> bool {
        let path = entry.path();
        let purpose = self.options.purpose;
        let has_our_name = match path.extension().unwrap_or_default().to_str() {
            Some("json" | "yaml" | "yml") => true,
            Some("bu" | "butane") => purpose != Purpose::Use,
            // A preview must know of a kustomization, and this is one of the names that it may have.
            _ => purpose == Purpose::Preview && entry.file_name() == "Kustomization",
        };
        if purpose == Purpose::Review {
            // A repository may have links that lead nowhere until something has been built.
            has_our_name && path.is_file()
        } else {
            has_our_name && !path.is_dir()
        }
    }

    fn add_contents(&mut self, name: &str, contents: io::Result<Vec<u8>>) {
        match contents {
            Ok(bytes) => self.add(name, bytes),
            Err(error) => self.problems.push(unreadable(name, &error)),
        }
    }
}

pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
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
