//! Checks that a rendered config is small enough for the API server to store it.

use std::cmp::Reverse;
use std::io;

use mco_crds::MachineConfigSpec;
use mco_crds::diagnostic::{Diagnostic, Severity, abridged};
use serde::Serialize;

const KIB: usize = 1024;

/// etcd takes requests of up to 1.5 MiB, and the object's metadata needs some of that.
const SIZE_LIMIT: usize = (1536 - 16) * KIB;

/// A config that reaches 80% of the limit gets a warning.
const WARNING_SIZE: usize = SIZE_LIMIT / 5 * 4;

/// How many of the largest sources the remedy names.
const SOURCES_NAMED: usize = 3;

/// An escape such as `\u0026` takes six bytes in place of one.
const BYTES_ADDED_BY_ESCAPE: usize = 5;

/// The stored size of one source's spec.
pub(crate) struct SourceSize<'a> {
    pub(crate) name: &'a str,
    pub(crate) bytes: usize,
}

/// Returns an error if `spec` is over the limit, and a warning if it is near the limit.
pub(crate) fn check_size<'a>(
    spec: &MachineConfigSpec,
    sources: impl Iterator<Item = SourceSize<'a>>,
) -> Option<Diagnostic> {
    let size = stored_size(spec);
    if size < WARNING_SIZE {
        return None;
    }

    let (severity, relation) = if size > SIZE_LIMIT {
        (Severity::Error, "over")
    } else {
        (Severity::Warning, "near")
    };
    let problem = format!(
        "the rendered config is {} KiB, {relation} the limit of {} KiB",
        size.div_ceil(KIB),
        SIZE_LIMIT / KIB
    );
    let remedy = format!(
        "compress or remove files in the largest MachineConfigs: {}",
        name_largest(sources.collect())
    );
    Some(Diagnostic::of_pool(severity, problem, remedy))
}

fn name_largest(mut sources: Vec<SourceSize>) -> String {
    sources.sort_by_key(|source| Reverse(source.bytes));

    let mut largest = Vec::new();
    for source in sources.iter().take(SOURCES_NAMED) {
        let kibibytes = source.bytes.div_ceil(KIB);
        largest.push(format!("{} ({kibibytes} KiB)", abridged(source.name)));
    }
    largest.join(", ")
}

/// The size of `value` in the JSON that the API server stores.
pub(crate) fn stored_size(value: &impl Serialize) -> usize {
    let mut counter = StoredSizeCounter(0);
    match serde_json::to_writer(&mut counter, value) {
        Ok(()) => counter.0,
        Err(_) => usize::MAX,
    }
}

/// Counts the bytes of JSON as Go would write it, which is with `<`, `>` and `&` escaped.
struct StoredSizeCounter(usize);

impl io::Write for StoredSizeCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        // Data URLs are most of a config and rarely have these characters, and `contains` is fast.
        for escaped in b"<>&" {
            if bytes.contains(escaped) {
                let count = bytes.iter().filter(|&byte| byte == escaped).count();
                self.0 += count * BYTES_ADDED_BY_ESCAPE;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
