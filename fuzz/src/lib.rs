//! What the fuzz targets share: helpers that wrap an input in a spec, and the properties that must
//! hold for any spec. Start reading at [`render_and_check`].
//!
//! The targets themselves are in `fuzz_targets/`. A panic is how a target reports a finding.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::{LabelSelector, Selector};
use mco_render::plan::{DisruptionPolicy, Plan};
use mco_render::{Diagnostic, HostConfig, Inputs, Rendered, Settings, Source, printable};
use serde_json::{Value, json};

/// The label that every source has, and that the pool selects.
const POOL_LABEL: &str = "a";

/// Renders the specs in the given order, and returns `None` if they are refused.
///
/// # Panics
///
/// If a message holds a control character, if the result does not render to itself, or if the plan
/// for the result disagrees with the result.
pub fn render_and_check(specs: &[Value]) -> Option<Rendered> {
    let rendered = render(specs)?;
    assert_renders_to_itself(&rendered);
    assert_plan_matches(&rendered.host);
    Some(rendered)
}

/// A spec whose Ignition config has these sections.
pub fn spec_with_ignition(mut config: Value) -> Value {
    config["ignition"]["version"] = "3.5.0".into();
    json!({"config": config})
}

/// A spec with one file. `contents` is the file's Ignition resource.
pub fn spec_with_file(path: &str, contents: Value) -> Value {
    let file = json!({"path": path, "contents": contents});
    spec_with_ignition(json!({"storage": {"files": [file]}}))
}

/// Panics if `text` holds a character that a terminal would act on.
pub fn assert_printable(text: &str) {
    assert_eq!(printable(text), text);
}

fn render(specs: &[Value]) -> Option<Rendered> {
    let mut sources = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        let source = Source::read(&metadata(index), spec);
        assert_diagnostics_are_printable(source.diagnostics());
        sources.push(source);
    }

    let selector = pool_selector();
    let inputs = Inputs::select(&selector, &sources);
    // Only a panic matters here, so the result is not used.
    inputs.provenance();

    match inputs.render("pool", &Settings::default(), None) {
        Ok(rendered) => Some(rendered),
        Err(errors) => {
            assert_diagnostics_are_printable(&errors);
            None
        }
    }
}

/// The names are padded, so that the sources merge in the order of their indexes.
fn metadata(index: usize) -> ObjectMeta {
    ObjectMeta {
        name: Some(format!("{index:04}")),
        labels: Some([(POOL_LABEL.into(), String::new())].into()),
        ..ObjectMeta::default()
    }
}

fn pool_selector() -> Selector {
    let selector = LabelSelector {
        match_labels: [(POOL_LABEL.into(), String::new())].into(),
        ..LabelSelector::default()
    };
    Selector::new(Some(&selector)).expect("the selector is valid")
}

fn assert_diagnostics_are_printable(diagnostics: &[Diagnostic]) {
    for diagnostic in diagnostics {
        assert_printable(&diagnostic.to_string());
    }
}

fn assert_renders_to_itself(rendered: &Rendered) {
    let again = render(&[json!(rendered.spec)]).expect("a rendered config renders");
    assert_eq!(rendered.name, again.name);
    assert_eq!(rendered.spec, again.spec);
}

/// The plan from the empty config to `host` must list only items that `host` has, and must be empty
/// only if `host` is.
fn assert_plan_matches(host: &HostConfig) {
    let empty = HostConfig::default();
    let plan = Plan::new(&empty, host, &DisruptionPolicy::default());

    assert_eq!(plan.changes().is_empty(), *host == empty);
    for change in plan.changes() {
        assert!(host.describe(&change.item).is_some());
    }
}
