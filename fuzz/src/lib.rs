//! What all fuzz targets do with a spec.

use mco_crds::{LabelSelector, Selector};
use mco_render::plan::{Plan, Policy};
use mco_render::{HostConfig, Inputs, Rendered, Settings, Source, printable};
use serde_json::{Value, json};

/// Renders these specs, in this order. A result must render to itself, and no message may hold a control character.
pub fn exercise(specs: &[Value]) -> Option<Rendered> {
    let rendered = render(specs)?;
    let again = render(&[json!(rendered.spec)]).expect("a rendered config renders");
    assert_eq!((&rendered.name, &rendered.spec), (&again.name, &again.spec));

    let plan = Plan::new(&HostConfig::default(), &rendered.host, &Policy::default());
    assert_eq!(
        plan.changes().is_empty(),
        rendered.host == HostConfig::default()
    );
    assert!(
        plan.changes()
            .iter()
            .all(|change| rendered.host.describe(&change.item).is_some())
    );
    Some(rendered)
}

/// A spec with these Ignition sections.
pub fn ignition(mut config: Value) -> Value {
    config["ignition"]["version"] = "3.5.0".into();
    json!({"config": config})
}

fn render(specs: &[Value]) -> Option<Rendered> {
    let source = |(index, spec): (usize, &Value)| {
        let metadata = json!({"name": format!("{index:04}"), "labels": {"a": ""}});
        Source::read(
            &serde_json::from_value(metadata).expect("valid metadata"),
            spec,
        )
    };
    let sources: Vec<_> = specs.iter().enumerate().map(source).collect();
    let selector = LabelSelector {
        match_labels: [("a".into(), String::new())].into(),
        ..LabelSelector::default()
    };
    let selector = Selector::new(Some(&selector)).expect("a valid selector");
    let inputs = Inputs::select(&selector, &sources);
    inputs.provenance();
    let rendered = inputs.render("pool", &Settings::default(), None);
    for diagnostic in sources
        .iter()
        .flat_map(Source::diagnostics)
        .chain(rendered.as_ref().err().into_iter().flatten())
    {
        let message = diagnostic.to_string();
        assert_eq!(printable(&message), message);
    }
    rendered.ok()
}
