//! The text and the JSON of a plan.

use serde_json::json;

use super::dump::Dump;
use crate::support::file_config;

#[test]
fn a_plan_names_the_changes_the_action_and_the_waves() {
    let dump = Dump::new(&[]);

    let plan = dump.mco("plan -f examples/chrony.yaml").assert_exit(1);

    let after_the_heading = "
  + /etc/chrony.conf  reboot  file, mode 0644, owner root:root  \
from MachineConfig/50-worker-chrony (examples/chrony.yaml:20)

  Action: reboot, because of /etc/chrony.conf
  Nodes:  5, at most 2 at a time, in 3 waves
    wave 1: worker-0, worker-1
    wave 2: worker-2, worker-3
    wave 3: worker-4

Plan: 1 pool and 5 nodes to update, 5 to reboot.
";
    let text = plan.stdout;
    assert!(text.starts_with("Pool worker: rendered-worker-"), "{text}");
    assert!(text.ends_with(after_the_heading), "{text}");
    assert_eq!(plan.stderr, "");
}

#[test]
fn a_disruption_policy_among_the_files_changes_the_action() {
    let dump = Dump::new(&[]);

    let plan = dump.mco("plan -f examples/chrony.yaml -f examples/disruption-policy.yaml --diff");

    plan.assert_exit(1).assert_prints(&[
        "Action: restart chronyd.service, because of",
        "+makestep 1.0 3",
        "0 to reboot",
    ]);
}

#[test]
fn json_output_is_as_documented() {
    let dump = Dump::new(&[]);
    let config = file_config("a", "/etc/containers/policy.json", 0o644, "{}\n");

    let output = dump.plan_with_flags(&[config], "-o json").assert_exit(1);

    // `take` leaves null behind, so that each level can be compared whole without the next.
    let mut plan = output.json();
    let mut pool = plan["pools"].take()[0].take();
    let nodes = pool["nodes"].take();
    let outcomes = pool["outcomes"].take();
    let old_target = pool["from"].take();
    let new_target = pool["to"].take();
    assert_ne!(new_target, old_target);

    let expected_plan = json!({
        "changed": true,
        "complete": true,
        "pools": null,
        "deletedPools": [],
        "notPreviewed": [],
        "warnings": [],
    });
    assert_eq!(plan, expected_plan);

    let actions = json!([{"type": "reload", "unit": "crio.service"}]);
    let item = json!({"type": "path", "name": "/etc/containers/policy.json"});
    let expected_pool = json!({
        "name": "worker",
        "from": null,
        "to": null,
        "toIsKnown": true,
        "outcomes": null,
        "paused": false,
        "atOnce": 2,
        "clusterBudget": null,
        "waves": 3,
        "nodes": null,
        "disruption": "reload",
        "actions": actions,
        "causes": [item],
        "changes": [{
            "change": "added",
            "item": item,
            "before": null,
            "after": {"type": "file", "mode": "0644", "owner": "root:root"},
            "contents": "text",
            "diff": "@@ -0,0 +1 @@\n+{}\n",
            "disruption": "reload",
            "actions": actions,
            "respelled": false,
            "onlyWritten": false,
            "causedBy": [{"object": "MachineConfig/a", "file": "new.json", "line": 21}],
        }],
        "policy": null,
    });
    assert_eq!(pool, expected_pool);

    let expected_node = json!({
        "name": "worker-0",
        "from": old_target,
        "joinsFrom": null,
        "wave": 1,
        "canary": false,
        "held": false,
        "refresh": false,
        "causes": ["config-change"],
        "rebootReason": null,
        "notBefore": null,
        "disruption": "reload",
        "actions": actions,
    });
    assert_eq!(nodes[0], expected_node);

    let names = ["worker-0", "worker-1", "worker-2", "worker-3", "worker-4"];
    let outcome = json!({"nodes": names, "actions": actions, "outputs": [], "refusals": []});
    assert_eq!(outcomes, json!([outcome]));
}
