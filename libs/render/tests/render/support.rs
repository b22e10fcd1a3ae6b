//! A short vocabulary for writing configs.

use std::io::Write;
use std::sync::LazyLock;

use base64::Engine;
use mco_crds::Selector;
use mco_crds::names::label;
use mco_render::{Diagnostic, Inputs, Rendered, Settings, Source, Target};
use serde_json::{Value, json};

pub(crate) static ANY_ROLE: LazyLock<Selector> = LazyLock::new(|| {
    let selector = json!({"matchExpressions": [{"key": label::ROLE, "operator": "Exists"}]});
    Selector::new(Some(&serde_json::from_value(selector).unwrap())).unwrap()
});

pub(crate) fn source(name: &str, role: &str, spec: &Value) -> Source {
    Source::read(
        &serde_json::from_value(json!({"name": name, "labels": {label::ROLE: role}})).unwrap(),
        spec,
    )
}

/// Worker configs named `00-c`, `01-c` and so on.
pub(crate) fn sources(specs: &[Value]) -> Vec<Source> {
    specs
        .iter()
        .enumerate()
        .map(|(index, spec)| source(&format!("{index:02}-c"), "worker", spec))
        .collect()
}

pub(crate) fn versioned(version: &str, mut config: Value) -> Value {
    config["ignition"]["version"] = version.into();
    json!({"config": config})
}

pub(crate) fn ignition(config: Value) -> Value {
    versioned("3.5.0", config)
}

pub(crate) fn file(file: Value) -> Value {
    ignition(json!({"storage": {"files": [file]}}))
}

pub(crate) fn text_file(path: &str, text: &str) -> Value {
    file(json!({"path": path, "contents": {"source": mco_render::data_url(text.as_bytes())}}))
}

pub(crate) fn unit(unit: Value) -> Value {
    ignition(json!({"systemd": {"units": [unit]}}))
}

pub(crate) fn user(user: Value) -> Value {
    ignition(json!({"passwd": {"users": [user]}}))
}

pub(crate) fn base64(bytes: &[u8]) -> String {
    format!(
        "data:;base64,{}",
        base64::engine::general_purpose::STANDARD.encode(bytes)
    )
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn gzipped(bytes: &[u8]) -> Value {
    json!({"source": base64(&gzip(bytes)), "compression": "gzip"})
}

pub(crate) fn try_render(
    specs: &[Value],
    current: Option<&Target>,
) -> Result<Rendered, Vec<Diagnostic>> {
    Inputs::select(&ANY_ROLE, &sources(specs)).render("worker", &Settings::default(), current)
}

#[track_caller]
pub(crate) fn render(specs: &[Value]) -> Rendered {
    try_render(specs, None)
        .map_err(|errors| lines(&errors))
        .unwrap()
}

/// The merged Ignition config.
#[track_caller]
pub(crate) fn merged(specs: &[Value]) -> Value {
    render(specs).spec.config.unwrap()
}

#[track_caller]
pub(crate) fn errors(specs: &[Value]) -> String {
    lines(
        &try_render(specs, None)
            .map(|rendered| rendered.spec)
            .unwrap_err(),
    )
}

pub(crate) fn lines(diagnostics: &[Diagnostic]) -> String {
    diagnostics
        .iter()
        .map(|diagnostic| format!("{diagnostic}\n"))
        .collect()
}

#[track_caller]
pub(crate) fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}
