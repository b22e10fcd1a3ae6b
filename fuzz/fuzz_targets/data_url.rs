//! Tries any text as a `data:` URL and any bytes as gzip, and checks that any bytes survive being
//! encoded and decoded.
#![no_main]

use mco_fuzz::{render_and_check, spec_with_file};
use mco_render::Item;
use serde_json::json;

const PATH: &str = "/a";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let arbitrary_url = format!("data:{}", String::from_utf8_lossy(bytes));
    rendered_contents(&arbitrary_url, "");

    let encoded = mco_render::data_url(bytes);
    rendered_contents(&encoded, "gzip");
    assert_eq!(rendered_contents(&encoded, "").as_deref(), Some(bytes));
});

/// The bytes that a node gets for a file with this source, or `None` if the file is refused.
fn rendered_contents(source: &str, compression: &str) -> Option<Vec<u8>> {
    let contents = json!({"source": source, "compression": compression});
    let rendered = render_and_check(&[spec_with_file(PATH, contents)])?;
    rendered.host.describe(&Item::Path(PATH.into()))?.contents
}
