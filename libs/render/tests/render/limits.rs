//! The limits on the size of a rendered config, and on the size of its inflated files.

use serde_json::{Value, json};

use crate::support::*;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

fn file_of_size(path: &str, bytes: usize) -> Value {
    text_file(path, &"a".repeat(bytes))
}

#[test]
fn a_config_near_the_limit_gets_a_warning() {
    let below = render(&[file_of_size("/a", 1200 * KIB)]);
    let near = render(&[file_of_size("/a", 1300 * KIB)]);

    assert_eq!(lines(&below.warnings), "");
    assert_says(&lines(&near.warnings), &["near the limit"]);
}

#[test]
fn a_config_over_the_limit_is_refused_naming_the_largest_inputs() {
    let text = errors(&[
        file_of_size("/a", 600 * KIB),
        file_of_size("/b", 1000 * KIB),
    ]);
    assert_says(&text, &["over the limit", "01-c (1001 KiB), 00-c"]);
}

#[test]
fn size_is_counted_as_the_api_server_stores_it() {
    // The API server stores each & as \u0026.
    let source = format!("data:,{}", "&".repeat(300 * KIB));
    assert_says(&errors(&[file_with_source(&source)]), &["over the limit"]);
}

/// An item for `storage.files` that inflates to this many MiB of zeros.
fn compressed_zeros(path: &str, mebibytes: usize) -> Value {
    // Gzip streams can be concatenated, which is much faster than compressing all the zeros.
    let compressed = gzip(&vec![0; MIB]).repeat(mebibytes);
    json!({"path": path, "contents": {"source": base64_url(&compressed), "compression": "gzip"}})
}

#[test]
fn a_file_that_inflates_too_far_is_refused() {
    let text = errors(&[file(compressed_zeros("/a", 65))]);
    assert_says(&text, &["(/a)", "64 MiB"]);
}

#[test]
fn files_that_together_inflate_too_far_are_refused() {
    let files = ["/a", "/b", "/c", "/d", "/e"].map(|path| compressed_zeros(path, 60));

    let in_one_config = errors(&[storage(json!({"files": files}))]);
    let in_five_configs = errors(&files.map(file));

    assert_says(&in_one_config, &["00-c", "(/e)", "256 MiB"]);
    assert_says(&in_five_configs, &["04-c", "(/e)", "256 MiB"]);
}
