//! Packages and hooks: what is refused, how they merge, and what their changes cost.

use mco_render::plan::{Action, DisruptionPolicy, Plan};
use mco_render::{HostConfig, Inputs};
use serde_json::{Value, json};

use super::mistakes::assert_refused;
use super::{generated, host_config};
use crate::support::{ANY_ROLE, assert_says, errors, render, sources};

fn package(name: &str, version: Option<&str>) -> Value {
    json!({"packages": [{"name": name, "version": version}]})
}

/// A spec with a hook of each of these names before the drain.
fn hooks(names: &[&str]) -> Value {
    let hooks = names
        .iter()
        .map(|name| json!({"name": name, "command": [name]}));
    json!({"hooks": {"beforeDrain": Vec::from_iter(hooks)}})
}

fn both() -> Value {
    json!({
        "packages": [{"name": "open-iscsi", "version": "1:2.1.8-1~b1"}, {"name": "g++"}],
        "hooks": {
            "beforeDrain": [{"name": "a", "command": ["flush"], "timeout": "1h"}],
            "beforeReboot": [{"name": "a", "command": ["sync"]}],
            "afterUpdate": [{"name": "a", "command": ["warm"]}],
        },
    })
}

fn changes(old: Value, new: Value) -> Vec<String> {
    let plan = Plan::new(
        &host_config(old),
        &host_config(new),
        &DisruptionPolicy::default(),
    );
    assert_eq!(plan.actions(), []);
    let changes = plan.changes().iter();
    changes
        .map(|change| format!("{} {}", change.kind, change.item))
        .collect()
}

/// The JSON behind a name is a stored format, so this must never change.
#[test]
fn they_have_a_fixed_canonical_form() {
    let expected = concat!(
        r#""nodeConfig":{"packages":{"g++":{},"open-iscsi":{"version":"1:2.1.8-1~b1"}},"#,
        r#""hooks":{"beforeDrain":[{"name":"a","command":["flush"],"timeoutSeconds":3600}],"#,
        r#""beforeReboot":[{"name":"a","command":["sync"],"timeoutSeconds":60}],"#,
        r#""afterUpdate":[{"name":"a","command":["warm"],"timeoutSeconds":60}]}}}"#,
    );
    let config = serde_json::to_string(&host_config(both())).unwrap();
    assert!(config.ends_with(expected), "{config}");

    let empty = json!({"packages": [], "hooks": {"beforeDrain": []}});
    assert_eq!(host_config(empty), host_config(json!({})));
}

#[test]
fn nothing_that_apt_or_dnf_would_take_for_something_else_is_a_name_or_a_version() {
    for text in [
        "", "-y", "vim-", "vim=1", "a b", "vim*", "./a", "a.rpm", "@core", ">=1",
    ] {
        assert_refused(package(text, None), &["spec.packages[0].name"]);
        assert_refused(package("a", Some(text)), &["spec.packages[0].version"]);
    }
    assert_refused(package("a", Some("latest")), &["leave it out"]);
    assert_refused(
        json!({"packages": [{"name": "a", "version": 1.10}]}),
        &["spec.packages[0].version", "put it in quotes"],
    );
}

#[test]
fn a_faulty_hook_is_refused_at_its_own_field() {
    let cases = [
        (json!({"name": "a", "command": ["a"]}), "listed twice"),
        (json!({"name": "-b", "command": ["a"]}), "cannot be a name"),
        (json!({"name": "b", "command": []}), "no program"),
        (json!({"name": "b", "command": ["--all"]}), "an option"),
        (
            json!({"name": "b", "command": ["a"], "timeout": "61m"}),
            "1s to 1h",
        ),
        (
            json!({"name": "b", "command": ["a"], "timeout": "0s"}),
            "1s to 1h",
        ),
        (
            json!({"name": "b", "command": ["a"], "timeout": "5"}),
            "its unit",
        ),
    ];
    for (hook, words) in cases {
        let spec = json!({"hooks": {"afterUpdate": [{"name": "a", "command": ["a"]}, hook]}});
        assert_refused(spec, &["spec.hooks.afterUpdate[1]", words]);
    }
}

#[test]
fn a_value_of_the_wrong_shape_is_refused_with_an_example() {
    let hook = |hook: Value| json!({"hooks": {"beforeDrain": [hook]}});
    let cases = [
        (
            json!({"packages": ["nfs-common"]}),
            ["a set of keys", "[{name: nfs-common}]"],
        ),
        (
            json!({"packages": [{"name": "a", "version": 1.1}]}),
            [".version", "in quotes"],
        ),
        (
            hook(json!({"name": "a", "command": "sync -f"})),
            ["a list", "each of its arguments"],
        ),
        (
            hook(json!({"name": "a", "command": ["a"], "timeout": 5})),
            [".timeout", "its unit"],
        ),
    ];
    for (spec, words) in cases {
        assert_refused(spec, &words);
    }
}

#[test]
fn a_version_holds_against_none_and_conflicts_with_another() {
    let with = |name, version| generated(name, package("vim", version));
    let pinned = render(&[with("a", Some("1"))]).name;

    assert_eq!(
        render(&[with("a", Some("1")), with("b", None)]).name,
        pinned
    );
    assert_eq!(
        render(&[with("a", None), with("b", Some("1"))]).name,
        pinned
    );
    assert_says(
        &errors(&[with("a", Some("1")), with("b", None), with("c", Some("2"))]),
        &[
            "NodeConfig a: ",
            "NodeConfig c: ",
            "the version of package vim",
        ],
    );
}

#[test]
fn hooks_run_in_the_order_of_names_and_then_of_lists_and_a_shared_one_runs_once() {
    let merged = render(&[
        generated("second", hooks(&["shared", "a"])),
        generated("first", hooks(&["z", "shared"])),
    ]);

    assert_eq!(merged.host, host_config(hooks(&["z", "shared", "a"])));
}

#[test]
fn one_name_with_two_commands_is_a_conflict() {
    let other = json!({"hooks": {"beforeDrain": [{"name": "a", "command": ["b"]}]}});

    assert_says(
        &errors(&[generated("base", hooks(&["a"])), generated("other", other)]),
        &[
            "NodeConfig base: ",
            "NodeConfig other: ",
            "hook beforeDrain/a",
        ],
    );
}

#[test]
fn each_change_shows_in_the_plan_and_has_no_action() {
    assert_eq!(
        changes(package("a", None), package("a", Some("1"))),
        ["changed package a"]
    );
    assert_eq!(
        changes(package("a", None), package("b", None)),
        ["removed package a", "added package b"]
    );
    assert_eq!(
        changes(hooks(&["b"]), hooks(&["a", "b"])),
        ["added hook beforeDrain/a"]
    );
    assert_eq!(
        changes(hooks(&["a", "b"]), hooks(&["b", "a"])),
        ["changed hook beforeDrain/a", "changed hook beforeDrain/b"]
    );
}

#[test]
fn a_package_of_the_kubelet_or_the_runtime_drains_the_node() {
    for name in ["kubelet", "containerd.io"] {
        let old = host_config(package(name, Some("1")));
        let new = host_config(package(name, Some("2")));

        let plan = Plan::new(&old, &new, &DisruptionPolicy::default());

        assert_eq!(plan.actions(), [Action::Drain]);
    }
}

#[test]
fn each_is_described_and_traced_to_its_field() {
    let all = sources(&[generated("base", both())]);
    let provenance = Inputs::select(&ANY_ROLE, &all).provenance();
    let config: HostConfig = host_config(both());

    assert_eq!(config.items().len(), 5);
    for item in config.items() {
        let field = provenance.setters(&item)[0].field.to_string();
        assert!(
            field.starts_with(&format!("spec.{}s", item.kind())),
            "{field}"
        );
        assert!(config.describe(&item).is_some(), "{item}");
    }
}
