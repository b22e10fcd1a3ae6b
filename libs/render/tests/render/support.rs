//! Helpers that write specs, render them, and read diagnostics.
//!
//! The functions that are named after a part of a config, such as [`file`] and [`unit`], each
//! return a whole spec that has only that part.

use std::io::Write;
use std::sync::LazyLock;

use base64::Engine;
use mco_crds::Selector;
use mco_crds::names::label;
use mco_render::{Diagnostic, Inputs, Rendered, Settings, Source, Target};
use serde_json::{Value, json};

pub(crate) const SHA256_OF_HI: &str =
    "sha256-8f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa4";

pub(crate) static ANY_ROLE: LazyLock<Selector> = LazyLock::new(|| {
    selector(json!({"matchExpressions": [{"key": label::ROLE, "operator": "Exists"}]}))
});

pub(crate) fn selector(label_selector: Value) -> Selector {
    Selector::new(Some(&serde_json::from_value(label_selector).unwrap())).unwrap()
}

pub(crate) fn source(name: &str, role: &str, spec: &Value) -> Source {
    let metadata = json!({"name": name, "labels": {label::ROLE: role}});
    Source::read(&serde_json::from_value(metadata).unwrap(), spec)
}

/// Sources of the role `worker`, named `00-c`, `01-c` and so on.
pub(crate) fn sources(specs: &[Value]) -> Vec<Source> {
    let mut sources = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        sources.push(source(&format!("{index:02}-c"), "worker", spec));
    }
    sources
}

/// A spec with an Ignition config of the given version.
pub(crate) fn versioned(version: &str, mut config: Value) -> Value {
    config["ignition"]["version"] = version.into();
    json!({"config": config})
}

pub(crate) fn ignition(config: Value) -> Value {
    versioned("3.5.0", config)
}

pub(crate) fn storage(storage: Value) -> Value {
    ignition(json!({"storage": storage}))
}

pub(crate) fn file(file: Value) -> Value {
    storage(json!({"files": [file]}))
}

pub(crate) fn text_file(path: &str, text: &str) -> Value {
    let source = mco_render::data_url(text.as_bytes());
    file(json!({"path": path, "contents": {"source": source}}))
}

/// A spec with the file `/a`, which has this source.
pub(crate) fn file_with_source(source: &str) -> Value {
    file(json!({"path": "/a", "contents": {"source": source}}))
}

/// A spec of the given Ignition version with the empty file `/a`, which has this mode.
pub(crate) fn file_with_mode(version: &str, mode: Value) -> Value {
    let file = json!({"path": "/a", "mode": mode, "contents": {"source": "data:,"}});
    versioned(version, json!({"storage": {"files": [file]}}))
}

/// A spec with the file `/a`, which holds `hi` and claims to have this hash.
pub(crate) fn file_with_hash(hash: &str) -> Value {
    let contents = json!({"source": "data:,hi", "verification": {"hash": hash}});
    file(json!({"path": "/a", "contents": contents}))
}

pub(crate) fn unit(unit: Value) -> Value {
    ignition(json!({"systemd": {"units": [unit]}}))
}

pub(crate) fn user(user: Value) -> Value {
    ignition(json!({"passwd": {"users": [user]}}))
}

/// An item for a unit's `dropins`. Its contents differ with `revision`.
pub(crate) fn dropin_item(name: &str, revision: u32) -> Value {
    json!({"name": name, "contents": format!("[Unit]\nA={revision}")})
}

pub(crate) fn base64_url(bytes: &[u8]) -> String {
    let encoded = base64::engine::general_purpose::STANDARD.encode(bytes);
    format!("data:;base64,{encoded}")
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// The `contents` of a file that holds these bytes, compressed.
pub(crate) fn gzipped_contents(bytes: &[u8]) -> Value {
    json!({"source": base64_url(&gzip(bytes)), "compression": "gzip"})
}

/// Renders the specs for the pool `worker`.
pub(crate) fn try_render(
    specs: &[Value],
    target: Option<&Target>,
) -> Result<Rendered, Vec<Diagnostic>> {
    Inputs::select(&ANY_ROLE, &sources(specs)).render("worker", &Settings::default(), target)
}

/// Renders specs that must be valid.
#[track_caller]
pub(crate) fn render(specs: &[Value]) -> Rendered {
    let result = try_render(specs, None);
    result.map_err(|errors| lines(&errors)).unwrap()
}

/// The merged Ignition config of specs that must be valid.
#[track_caller]
pub(crate) fn merged(specs: &[Value]) -> Value {
    render(specs).spec.config.unwrap()
}

/// The errors of specs that must be refused, one to a line.
#[track_caller]
pub(crate) fn errors(specs: &[Value]) -> String {
    let result = try_render(specs, None).map(|rendered| rendered.spec);
    lines(&result.unwrap_err())
}

/// The errors and warnings that a spec has on its own, one to a line.
pub(crate) fn diagnostics_of(spec: &Value) -> String {
    lines(source("00-c", "worker", spec).diagnostics())
}

pub(crate) fn lines(diagnostics: &[Diagnostic]) -> String {
    let mut text = String::new();
    for diagnostic in diagnostics {
        text.push_str(&format!("{diagnostic}\n"));
    }
    text
}

#[track_caller]
pub(crate) fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{phrase:?} is not in: {text}");
    }
}
