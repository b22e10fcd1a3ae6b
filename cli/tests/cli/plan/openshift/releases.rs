//! What differs between releases, and where the release is taken from.

use serde_json::{Value, json};

use crate::plan::dump::Dump;
use crate::support::{ROLE_LABEL, custom_pool, file_config, machine_config, object_of};

const PROVIDER: &str = "/etc/kubernetes/credential-providers/a.yaml";

fn machine_configuration(files: Value) -> Value {
    let spec = json!({"nodeDisruptionPolicy": {"files": files}});
    object_of(
        "operator.openshift.io/v1",
        "MachineConfiguration",
        "cluster",
        spec,
    )
}

fn no_action_for(path: &str) -> Value {
    json!({"path": path, "actions": [{"type": "None"}]})
}

fn disruption_of(dump: &Dump, path: &str, others: &[Value]) -> Value {
    let mut config = file_config("a", path, 0o644, "{}");
    config["spec"]["config"]["ignition"]["version"] = json!("3.1.0");
    let objects = [&[config], others].concat();
    dump.plan_of_workers(&objects)["disruption"].clone()
}

#[test]
fn each_release_accepts_its_own_specs() {
    let ignition = |version| json!({"config": {"ignition": {"version": version}}, "fips": false});
    for (spec, accepts, refuses) in [
        (ignition("3.4.0"), "4.13", "4.12"),
        (ignition("3.5.0"), "4.19", "4.18"),
        (json!({"extensions": ["wasm"]}), "4.21", "4.22"),
        (json!({"extensions": ["sysstat"]}), "5.0", "4.17"),
        (json!({"kernelType": "64k-pages"}), "4.15", "4.14"),
    ] {
        let dump = Dump::of_openshift(refuses, &[]);
        dump.plan(&[machine_config("a", "worker", spec)])
            .assert_exit(2);

        let validate = |version| {
            dump.folder
                .mco(&format!("validate new.json --openshift {version}"))
        };
        validate(accepts).assert_exit(0);
        validate(refuses).assert_exit(1);
    }
}

#[test]
fn each_release_has_its_own_default_rules() {
    for (version, path, expected) in [
        ("4.21", PROVIDER, "reboot"),
        ("4.22", PROVIDER, "restart"),
        ("4.9", "/etc/containers/policy.json", "reboot"),
        ("4.10", "/etc/containers/policy.json", "reload"),
        ("4.6", "/var/lib/kubelet/config.json", "reboot"),
        ("4.7", "/var/lib/kubelet/config.json", "none"),
    ] {
        let disruption = disruption_of(&Dump::of_openshift(version, &[]), path, &[]);
        assert_eq!(disruption, expected, "{path} on {version}");
    }
}

#[test]
fn a_users_policy_counts_from_4_17_on() {
    let policy = [machine_configuration(json!([no_action_for("/a")]))];

    assert_eq!(
        disruption_of(&Dump::of_openshift("4.16", &[]), "/a", &policy),
        "reboot"
    );
    assert_eq!(
        disruption_of(&Dump::of_openshift("4.17", &[]), "/a", &policy),
        "none"
    );
}

#[test]
fn the_published_policy_wins_until_the_user_changes_a_rule() {
    let mut dump = Dump::of_openshift("4.22", &[]);
    let mut configuration = machine_configuration(json!([no_action_for("/users")]));
    let published = json!({"files": [no_action_for("/default"), no_action_for("/users")]});
    configuration["status"] = json!({"nodeDisruptionPolicyStatus": {"clusterPolicies": published}});
    dump.objects.push(configuration);

    assert_eq!(disruption_of(&dump, PROVIDER, &[]), "reboot");
    assert_eq!(disruption_of(&dump, "/users", &[]), "none");

    let edited = [machine_configuration(json!([no_action_for("/new")]))];
    assert_eq!(disruption_of(&dump, "/users", &edited), "reboot");
    assert_eq!(disruption_of(&dump, "/new", &edited), "none");
    assert_eq!(disruption_of(&dump, "/default", &edited), "none");
}

#[test]
fn the_role_worker_is_merged_first_from_4_15_on() {
    let dump = Dump::new(&[]);
    let mut own = file_config("10-own", "/a", 0o644, "own");
    own["metadata"]["labels"][ROLE_LABEL] = json!("infra");
    let inherited = file_config("90-inherited", "/a", 0o644, "inherited");
    dump.folder
        .save_list("a.json", &[custom_pool("infra"), own, inherited]);

    for (version, winner) in [("4.14", "data:,inherited"), ("4.15", "data:,own")] {
        let render = format!("render -p infra -f a.json -o json --openshift {version}");
        dump.folder.mco(&render).assert_prints(&[winner]);
    }
}

#[test]
fn a_pool_that_does_not_inherit_is_refused_from_4_18_on() {
    let mut pool = custom_pool("infra");
    pool["spec"]["machineConfigSelector"] = json!({"matchLabels": {ROLE_LABEL: "infra"}});
    let objects = [pool, machine_config("a", "infra", json!({}))];

    for (version, status) in [("4.17", 1), ("4.18", 2)] {
        let plan = Dump::of_openshift(version, &[]).plan(&objects);
        plan.assert_exit(status)
            .assert_prints(&["inherit the role worker"]);
    }
    Dump::of_openshift("4.18", &[])
        .plan(&[custom_pool("infra")])
        .assert_exit(1);
}

#[test]
fn an_unknown_release_is_said_to_be_assumed_unless_the_flag_names_one() {
    let mut dump = Dump::of_openshift("4.16", &[]);
    dump.objects.pop();
    let config = [file_config("a", PROVIDER, 0o644, "a")];

    dump.plan(&config)
        .assert_prints(&["is assumed", "0 to reboot"]);
    let with_flag = dump.plan_with_flags(&config, "--openshift 4.16");
    with_flag
        .assert_prints(&["5 to reboot"])
        .assert_omits("is assumed");
    dump.plan_with_flags(&config, "--openshift 3.11")
        .assert_exit(2);
}
