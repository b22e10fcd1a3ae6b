//! From paths to bytes: files, folders and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::{Manifests, Problem};

const FILE_LIMIT: u64 = 256 << 20;
const EXTENSIONS: [&str; 3] = ["json", "yaml", "yml"];

/// Reads files, the manifests in folders (and with `recursive` in those below), and `-` for standard input.
pub fn read(paths: &[PathBuf], recursive: bool) -> Manifests {
    let mut manifests = Manifests::default();
    for path in paths {
        if path == Path::new("-") {
            add(&mut manifests, "<stdin>", limited(io::stdin().lock(), 0));
        } else if path.is_dir() {
            add_folder(&mut manifests, path, recursive);
        } else {
            add_file(&mut manifests, path);
        }
    }
    manifests
}

fn add_folder(manifests: &mut Manifests, folder: &Path, recursive: bool) {
    let walk = WalkDir::new(folder)
        .min_depth(1)
        .max_depth(if recursive { usize::MAX } else { 1 })
        .sort_by_file_name();
    let mut found = false;
    for entry in walk {
        match entry {
            Ok(entry) => {
                let is_manifest = entry
                    .path()
                    .extension()
                    .is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known));
                if is_manifest && !entry.path().is_dir() {
                    found = true;
                    add_file(manifests, entry.path());
                }
            }
            Err(error) => {
                let name = error
                    .path()
                    .unwrap_or(folder)
                    .to_string_lossy()
                    .into_owned();
                add(
                    manifests,
                    &name,
                    Err(error
                        .into_io_error()
                        .unwrap_or_else(|| io::ErrorKind::Other.into())),
                );
            }
        }
    }
    if !found {
        let remedy = if recursive {
            "name the files themselves"
        } else {
            "name the files themselves, or add -R for folders below"
        };
        manifests.problems.push(Problem::in_file(
            &folder.to_string_lossy(),
            "the folder has no .yaml, .yml or .json file",
            remedy,
        ));
    }
}

fn add_file(manifests: &mut Manifests, path: &Path) {
    let bytes = File::open(path).and_then(|file| {
        let size = file.metadata()?.len();
        if size > FILE_LIMIT {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            limited(file, size)
        }
    });
    add(manifests, &path.to_string_lossy(), bytes);
}

fn add(manifests: &mut Manifests, name: &str, bytes: io::Result<Vec<u8>>) {
    let (problem, remedy) = match bytes {
        Ok(bytes) => return manifests.add(name, bytes),
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => (
            "it is larger than 256 MiB".into(),
            "split it into several files",
        ),
        Err(_) if name.contains("://") => (
            "addresses are not fetched".into(),
            "download it, or pipe it to -f -",
        ),
        Err(error) => (
            format!("cannot read it: {error}"),
            "check the path and its permissions",
        ),
    };
    manifests
        .problems
        .push(Problem::in_file(name, &problem, remedy));
}

/// Grows in steps, not by doubling, so that an endless stream is refused with little more than the limit in memory.
fn limited(mut from: impl Read, expected: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut step = expected + 1;
    loop {
        bytes.try_reserve_exact(step as usize + 32)?;
        let read = from.by_ref().take(step).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > FILE_LIMIT {
            return Err(io::ErrorKind::FileTooLarge.into());
        } else if (read as u64) < step {
            return Ok(bytes);
        }
        step = (bytes.len() as u64).clamp(64 << 10, 8 << 20);
    }
}
