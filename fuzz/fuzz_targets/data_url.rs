//! Any text as a source, and any bytes through encoding and back.
#![no_main]

use mco_fuzz::{exercise, ignition};
use mco_render::Item;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let contents = |source: String, compression: &str| {
        let file =
            json!({"path": "/a", "contents": {"source": source, "compression": compression}});
        exercise(&[ignition(json!({"storage": {"files": [file]}}))])?
            .host
            .describe(&Item::Path("/a".into()))?
            .contents
    };
    contents(format!("data:{}", String::from_utf8_lossy(bytes)), "");
    contents(mco_render::data_url(bytes), "gzip");
    assert_eq!(
        contents(mco_render::data_url(bytes), "").as_deref(),
        Some(bytes)
    );
});
