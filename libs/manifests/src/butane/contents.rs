//! Turns bytes into a `data:` URL, in the spelling that Butane chooses.
//!
//! The spelling matters, because OpenShift reboots a node for a file that is merely spelled another
//! way. Only compressed contents differ from Butane's, since Go has a compressor of its own.

use std::cell::RefCell;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::{Compression, FlushCompress, Status};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

const GZIP: &str = "gzip";
/// Go's compressor ends with an empty block, which makes a URL about this much longer than ours.
const LONGER_IN_GO: usize = 8;

/// All but the unreserved characters of RFC 2396.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

/// Whether contents may be compressed to make them shorter.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Compress {
    IfShorter,
    Never,
}

/// Sets the `source` and the `compression` of a resource to the shortest form of `bytes`.
pub(super) fn set_source(resource: &mut Value, bytes: &[u8], compress: Compress) {
    let escaped = format!("data:,{}", percent_encode(bytes, ESCAPED));
    let in_base64 = base64_url(bytes);
    let plain = if in_base64.len() < escaped.len() {
        in_base64
    } else {
        escaped
    };

    // If the config names a compression, the bytes are compressed already.
    if resource["compression"]
        .as_str()
        .is_some_and(|name| !name.is_empty())
    {
        resource["source"] = json!(plain);
        return;
    }

    if compress == Compress::IfShorter
        && let Some(compressed) = gzip_url(bytes)
        && compressed.len() + GZIP.len() + LONGER_IN_GO < plain.len()
    {
        resource["source"] = json!(compressed);
        resource["compression"] = json!(GZIP);
    } else {
        resource["source"] = json!(plain);
        resource["compression"] = json!("");
    }
}

fn base64_url(bytes: &[u8]) -> String {
    format!("data:;base64,{}", STANDARD.encode(bytes))
}

/// Returns `None` if compression makes the bytes longer.
fn gzip_url(bytes: &[u8]) -> Option<String> {
    const WINDOW_BITS: u8 = 15;
    thread_local! {
        // A compressor takes some 300 KiB. A new one for each file would leave gaps in the heap
        // that take more memory than a repository's objects.
        static COMPRESSOR: RefCell<flate2::Compress> =
            RefCell::new(flate2::Compress::new_gzip(Compression::best(), WINDOW_BITS));
    }

    let mut compressed = Vec::with_capacity(bytes.len());
    let status = COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.reset();
        compressor.compress_vec(bytes, &mut compressed, FlushCompress::Finish)
    });
    matches!(status, Ok(Status::StreamEnd)).then(|| base64_url(&compressed))
}
