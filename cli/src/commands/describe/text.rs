//! A node's description for people to read.

use mco_crds::text::counted;
use mco_crds::{Distribution, HostFacts, KubeletFacts, PastUpdate};

use super::NodeDescription;
use super::maintenance::print_maintenance;
use crate::output::style::{BOLD, DIM, PLAIN, RED, YELLOW};
use crate::output::{Page, Table};

const INDENT: &str = "  ";

/// A table of labels and values.
type Fields = Table<2>;

pub(super) fn print_description(page: &mut Page, node: &NodeDescription) {
    page.line(BOLD, format!("Node {}", node.name));
    status_fields(node).print(page, INDENT);

    page.blank_line();
    page.line(BOLD, "Host");
    match &node.host {
        Some(facts) => host_fields(facts).print(page, INDENT),
        None => page.line(DIM, "  No daemon has described it."),
    }
    print_maintenance(page, node);

    page.blank_line();
    page.line(BOLD, "Last updates");
    if node.updates.is_empty() {
        page.line(DIM, "  None is known.");
    }
    for update in &node.updates {
        print_update(page, update);
    }
}

fn status_fields(node: &NodeDescription) -> Fields {
    let mut fields = Fields::new();
    let pool = node.pool.as_deref().unwrap_or("none; check its labels");
    fields.add_row(PLAIN, ["Pool:", pool]);
    if !node.current_config.is_empty() {
        fields.add_row(PLAIN, ["Config:", node.current_config]);
    }
    if node.desired_config != node.current_config {
        fields.add_row(PLAIN, ["Desired:", node.desired_config]);
    }

    if let Some(status) = &node.status {
        fields.add_row(status.urgency.style(), ["State:", status.state.as_str()]);
        for line in status.note.lines() {
            fields.add_row(status.urgency.style(), ["", line]);
        }
        if let Some(causes) = status.describe_causes() {
            fields.add_row(status.urgency.style(), ["", &causes]);
        }
        if let Some(remedy) = &status.remedy {
            fields.add_row(DIM, ["", &format!("= {remedy}")]);
        }
    }
    if let Some(drift) = &node.drift {
        let count = counted(drift.differences.len() + drift.omitted, "difference");
        let text = format!("{count}; see kubectl mco drift node/{}", node.name);
        fields.add_row(YELLOW, ["Drift:", &text]);
    }
    fields
}

fn host_fields(facts: &HostFacts) -> Fields {
    let mut fields = Fields::new();
    if let Some(reason) = &facts.unsupported {
        fields.add_row(RED, ["Unsupported:", reason]);
    }
    if !facts.os.is_empty() {
        fields.add_row(PLAIN, ["OS:", &facts.os]);
    }
    if !facts.systemd {
        fields.add_row(PLAIN, ["systemd:", "not running"]);
    }
    fields.add_row(PLAIN, ["Distribution:", &facts.distribution.to_string()]);
    fields.add_row(PLAIN, ["Runtime:", &describe_runtime(facts)]);
    match &facts.kubelet {
        Some(kubelet) => add_kubelet_fields(&mut fields, kubelet),
        None => fields.add_row(PLAIN, ["Kubelet:", "none found"]),
    }
    fields
}

fn describe_runtime(facts: &HostFacts) -> String {
    match (facts.runtime, facts.distribution) {
        (Some(runtime), _) => runtime.to_string(),
        (None, Distribution::K3s | Distribution::Rke2) => "its built-in containerd".to_owned(),
        (None, _) => "none found".to_owned(),
    }
}

fn add_kubelet_fields(fields: &mut Fields, kubelet: &KubeletFacts) {
    fields.add_row(PLAIN, ["Kubelet:", &kubelet.unit]);
    match (&kubelet.obstacle, &kubelet.config_dir) {
        (Some(obstacle), _) => fields.add_row(YELLOW, ["Drop-ins:", obstacle]),
        (None, Some(directory)) => fields.add_row(PLAIN, ["Drop-ins:", directory]),
        (None, None) => {
            let text = "it reads none, until a KubeletConfig gives it a directory";
            fields.add_row(PLAIN, ["Drop-ins:", text]);
        }
    }
    if kubelet.dormant && kubelet.obstacle.is_none() {
        let text = "its KubeletConfigs take effect with the node's next update";
        fields.add_row(YELLOW, ["", text]);
    }
    if !kubelet.flags.is_empty() {
        let names = Vec::from_iter(kubelet.flags.keys().map(String::as_str));
        fields.add_row(PLAIN, ["Set by flags:", &names.join(", ")]);
    }
}

fn print_update(page: &mut Page, update: &PastUpdate) {
    let mut actions = update.actions.join(", ");
    if actions.is_empty() {
        actions = "no restart".to_owned();
    }
    let (style, result) = match update.failure {
        Some(_) => (RED, "undone"),
        None => (PLAIN, "done  "),
    };
    let line = format!("  {}  {result}  {}  {actions}", update.ended, update.to);
    page.line(style, line);

    for line in update.failure.iter().flat_map(|reason| reason.lines()) {
        page.line(PLAIN, format!("    {line}"));
    }
}
