//! What a template sees, and what it cannot do.

use std::collections::BTreeMap;

use mco_render::node_config::{NodeValues, TemplateError};
use serde_json::json;

use super::{host_config, host_with, try_generate};
use crate::support::assert_says;

const HOSTILE: &str = "{{ 7 * 7 }}\n$(reboot) `id` ../../etc/shadow <&>\"";

fn output_of(template: &str) -> Result<String, TemplateError> {
    let map = |pairs: &[(&str, &str)]| {
        BTreeMap::from_iter(
            pairs
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string())),
        )
    };
    let labels = map(&[("rack", "r1"), ("example.com/row", "7")]);
    let annotations = map(&[
        ("note", HOSTILE),
        ("mco-rs.dev/turn", "1"),
        ("machineconfiguration.openshift.io/state", "Done"),
        ("karpenter.sh/do-not-disrupt", "true"),
    ]);
    let addresses = json!([{"type": "Hostname", "address": "n1"}, {"type": "InternalIP", "address": "10.0.0.1"}]);
    let node = NodeValues::new("n1", labels, annotations, &addresses);
    let host = host_with(json!({"osId": "debian", "architecture": "amd64"}));

    let config = host_config(json!({"files": [{"path": "/a", "template": template}]}));
    let outputs = config.template_outputs(&node, &host)?;
    Ok(String::from_utf8(outputs["/a"].clone()).unwrap())
}

#[test]
fn a_template_sees_the_node_and_the_host() {
    let cases = [
        ("{{ node.name }} {{ node.labels.rack }}\n", "n1 r1\n"),
        ("{{ node.labels['example.com/row'] | int + 1 }}", "8"),
        ("{{ node.labels.zone | default('none') }}", "none"),
        ("{{ node.addresses.InternalIP }}", "10.0.0.1"),
        (
            "{% for entry in node.addresses %}{{ entry.type }} {% endfor %}",
            "Hostname InternalIP ",
        ),
        ("{{ host.os.id }}/{{ host.architecture }}", "debian/amd64"),
        ("{{ node.annotations | list }}", "['note']"),
    ];
    for (template, expected) in cases {
        assert_eq!(output_of(template).unwrap().replace('"', "'"), expected);
    }
}

#[test]
fn a_value_is_only_ever_text() {
    assert_eq!(output_of("{{ node.annotations.note }}").unwrap(), HOSTILE);
}

#[test]
fn an_undefined_value_is_an_error_that_names_the_node_and_the_value() {
    for template in [
        "a\n{{ node.labels.zone }}",
        "a\n{{ node.labels.zone | upper }}",
        "a\n{{ [node.name, node.labels.zone] | join(',') }}",
        "a\n{{ {'a': [node.labels.zone]} }}",
        "a\n{{ [node.labels.zone] | tojson }}",
        "a\n{% if node.labels.zone == 'a' %}{% endif %}",
    ] {
        let error = output_of(template).unwrap_err().to_string();
        assert_says(
            &error,
            &[
                "\"/a\"",
                "node n1",
                "node.labels.zone",
                "line 2",
                "undefined",
            ],
        );
    }
    assert!(output_of("{{ host.os.version }}").is_err());
}

#[test]
fn a_template_is_bounded_in_steps_and_in_size() {
    let bombs = [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{{ node.name * 999999999999 }}",
        "{{ node.name * 600000 }}",
        "{% set text = node.name * 99999 %}{{ ([text] * 9999) | tojson }}",
        "{% macro m(a) %}{{ m(a * 99) }}{% endmacro %}{{ m(node.name) }}",
        "{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}",
        "{{ node.name | indent(999999999999, true) }}",
        "{% include '/etc/passwd' %}",
    ];
    for template in bombs {
        assert!(output_of(template).is_err(), "{template}");
    }
}

#[test]
fn a_template_that_is_very_long_or_very_deep_is_refused() {
    let deep = [
        format!("{{{{ {}1{} }}}}", "(".repeat(9000), ")".repeat(9000)),
        format!("{{{{ node{} }}}}", ".a".repeat(30000)),
        format!("{{{{ 1{} }}}}", "+1".repeat(30000)),
        format!("{{{{ {}1 }}}}", "-".repeat(60000)),
        format!("{{% if 1 %}}{}{{% endif %}}", "{% elif 1 %}".repeat(5000)),
        "{% set n = namespace() %}{% set n.a = n %}{{ n }}".to_owned(),
        "a".repeat(70000),
    ];
    for template in deep {
        let generated = try_generate(
            "base",
            json!({"files": [{"path": "/a", "template": template}]}),
        );
        assert!(generated.spec().is_none(), "{}", &template[..20]);
    }
}

#[test]
fn the_deepest_templates_within_the_limits_fit_on_the_stack() {
    let sum = format!("{{{{ 1{} }}}}", "+1".repeat(990));
    assert_eq!(output_of(&sum).unwrap(), "991");
    let signs = format!("{{{{ {}1 }}}}", "-".repeat(1990));
    assert_eq!(output_of(&signs).unwrap(), "1");
    let filters = format!("{{{{ node.name{} }}}}", "|lower".repeat(990));
    assert_eq!(output_of(&filters).unwrap(), "n1");

    let wrap = format!("{{% set a = {}a{} %}}", "[".repeat(60), "]".repeat(60)).repeat(15);
    let nesting =
        format!("{{% for a in [1] recursive %}}{wrap}{{{{ a }}}}{{{{ loop([a]) }}}}{{% endfor %}}");
    assert!(output_of(&nesting).is_err());
}

#[test]
fn many_nodes_at_once_get_what_each_gets_alone() {
    // One output takes a good part of the fuel, so the nodes cannot be sharing theirs.
    let busy = "{% for _ in range(1000) %}{% endfor %}{{ node.labels.rack }}";
    let files = json!([
        {"path": "/a", "template": busy},
        {"path": "/b", "template": "{{ node.name }} {{ node.labels.row }} {{ host.os.id }}"},
    ]);
    let config = host_config(json!({"files": files}));
    let host = host_with(json!({"osId": "debian"}));
    let mut nodes = Vec::new();
    for index in 0..300 {
        let mut labels = BTreeMap::new();
        for (label, missing_every) in [("rack", 2), ("row", 3)] {
            if index % missing_every != 0 {
                labels.insert(label.to_owned(), index.to_string());
            }
        }
        let name = format!("n{index}");
        nodes.push(NodeValues::new(&name, labels, BTreeMap::new(), &json!([])));
    }

    let together = config.template_outputs_on_each(&Vec::from_iter(&nodes), &host);

    let alone = |node| config.template_outputs(node, &host);
    assert_eq!(together, Vec::from_iter(nodes.iter().map(alone)));
    assert_eq!(together[299].as_ref().unwrap()["/b"], b"n299 299 debian");
    assert_eq!(together[0].as_ref().unwrap_err().path, "/a");
    assert_eq!(together[3].as_ref().unwrap_err().path, "/b");
}
