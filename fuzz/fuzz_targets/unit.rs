//! Any text as a unit, as kernel arguments and as `registries.conf`.
#![no_main]

use mco_fuzz::{exercise, ignition};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let name = text.lines().next().unwrap_or_default();
    for name in ["a.service", name] {
        exercise(&[ignition(
            json!({"systemd": {"units": [{"name": name, "enabled": true, "contents": text}]}}),
        )]);
    }
    exercise(&[json!({"kernelArguments": [text]})]);
    let file = json!({"path": "/etc/containers/registries.conf", "contents": {"source": mco_render::data_url(text.as_bytes())}});
    exercise(&[ignition(json!({"storage": {"files": [file]}}))]);
});
