//! Tries any text as a unit, as a unit's name, as kernel arguments and as `registries.conf`.
#![no_main]

use mco_fuzz::{render_and_check, spec_with_file, spec_with_ignition};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let first_line = text.lines().next().unwrap_or_default();
    for name in ["a.service", first_line] {
        let unit = json!({"name": name, "enabled": true, "contents": text});
        render_and_check(&[spec_with_ignition(json!({"systemd": {"units": [unit]}}))]);
    }

    render_and_check(&[json!({"kernelArguments": [text]})]);

    let contents = json!({"source": mco_render::data_url(text.as_bytes())});
    render_and_check(&[spec_with_file("/etc/containers/registries.conf", contents)]);
});
