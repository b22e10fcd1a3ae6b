//! `kubectl mco convert`.

use fastrand::Rng;
use mco_manifests::parse_documents;
use mco_render::HostConfig;
use mco_render::plan::{DisruptionPolicy, Plan};
use serde_json::{Value, json};

use crate::support::{
    Folder, Output, ROLE_LABEL, custom_pool, file_config, ignition_config, machine_config,
    object_of,
};

fn convert(objects: &[Value]) -> Output {
    let folder = Folder::new();
    folder.save_list("old.json", objects);
    folder.mco("convert -f old.json").assert_exit(0)
}

fn documents(output: &Output) -> Vec<Value> {
    parse_documents(&output.stdout).unwrap()
}

/// Converts the files that `flags` name, and checks that no host of any pool could tell.
#[track_caller]
fn assert_same_after_converting(folder: &Folder, flags: &str) -> Output {
    let converted = folder.mco(&format!("convert {flags}")).assert_exit(0);
    folder.write("new.yaml", &converted.stdout);
    let base_configs =
        ["master", "worker"].map(|role| machine_config(&format!("00-{role}"), role, json!({})));
    folder.save_list("base.json", &base_configs);

    for pool in ["master", "worker", "infra"] {
        let [old, new] = [flags, "-f new.yaml -f pool.json"].map(|files| {
            let render = format!("render -p {pool} {files} -f base.json -o json");
            HostConfig::read(pool, &folder.mco(&render).assert_exit(0).json()["spec"]).unwrap()
        });
        let context = converted.both_streams();
        assert_eq!(old.entries(), new.entries(), "{context}");
        assert_eq!(old.units(), new.units(), "{context}");
        assert_eq!(old.users(), new.users(), "{context}");
        assert_eq!(old.kernel_arguments(), new.kernel_arguments(), "{context}");
        for (from, to) in [(&old, &new), (&new, &old)] {
            assert_eq!(
                Plan::new(from, to, &DisruptionPolicy::default()).actions(),
                [],
                "{context}"
            );
        }
    }
    converted
}

#[test]
fn the_examples_give_hosts_the_same() {
    let folder = Folder::new();
    folder.save_list("pool.json", &[custom_pool("infra")]);
    let names = [
        "chrony",
        "disruption-policy",
        "kernel-arguments",
        "ssh-keys",
        "sysctl",
        "unit",
    ];
    let flags = names
        .map(|name| format!("-f examples/{name}.yaml"))
        .join(" ");

    assert_same_after_converting(&folder, &format!("{flags} -f pool.json")).assert_prints(&[
        "kind: NodeConfig",
        "text: |",
        "mode: \"0644\"",
        "keeps user core",
    ]);
}

const TEXTS: [&[u8]; 12] = [
    b"",
    b"plain\n",
    b"no break",
    b"two\nlines\n\n\n",
    b"  indented\nless\n",
    b"\ttab \n \n",
    b"\n",
    b"dos\r\n",
    b"0644",
    b"---\n{{ a }}: #b\n...\n",
    b"\x00\xff\x1b[2J",
    "caf\u{e9} \u{2028}\u{85}\n".as_bytes(),
];

/// Names are drawn from few, so that the configs of one seed often override each other.
fn random_config(index: usize, rng: &mut Rng) -> Value {
    let mut storage = json!({"files": [], "directories": [], "links": []});
    let mut units = Vec::new();
    for number in rng.choose_multiple(0..14, 3) {
        let mut entry = json!({"path": format!("/etc/entry-{number}")});
        if rng.bool() {
            // A merge of an owner's number with an owner's name would be an error.
            entry["user"] = match number % 2 {
                0 => json!({"id": 1000 + index}),
                _ => json!({"name": "core"}),
            };
        }
        let list = match rng.u8(..6) {
            0 => "directories",
            1 => {
                entry["target"] = json!("/etc/hosts");
                entry["hard"] = json!(rng.u8(..4) == 0);
                "links"
            }
            _ => {
                entry["contents"] =
                    json!({"source": mco_render::data_url(rng.choice(TEXTS).unwrap())});
                entry["mode"] = json!(rng.choice([None, Some(0o600), Some(0o755)]).unwrap());
                "files"
            }
        };
        storage[list].as_array_mut().unwrap().push(entry);
    }
    for number in rng.choose_multiple(0..6, 2) {
        let mut unit = json!({"name": format!("unit-{number}.service")});
        let text =
            format!("[Service]\nExecStart=/bin/echo {index}\n[Install]\nWantedBy=a.target\n");
        if rng.bool() {
            unit["contents"] = json!(text);
            unit["enabled"] = json!(rng.choice([None, Some(true), Some(false)]).unwrap());
        }
        if rng.bool() {
            let text = rng.choice(["", "[Service]\nNice=1\n"]);
            unit["dropins"] = json!([{"name": format!("{}.conf", rng.u8(..3)), "contents": text}]);
        }
        units.push(unit);
    }

    let name = format!("{}-config-{index}", rng.choice(["10", "99", "zz"]).unwrap());
    let mut config = ignition_config(
        &name,
        json!({"storage": storage, "systemd": {"units": units}}),
    );
    config["metadata"]["labels"][ROLE_LABEL] = json!(rng.choice(["worker", "master", "infra"]));
    let count = rng.usize(..3);
    let arguments = ["nosmt", "a=1", "a=2", "console=tty0", "b c=\"d e\""];
    config["spec"]["kernelArguments"] = json!(rng.choose_multiple(arguments, count));
    config
}

#[test]
fn seeded_configs_give_hosts_the_same() {
    let mut printed = String::new();
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let configs: Vec<_> = (0..4).map(|index| random_config(index, &mut rng)).collect();
        let folder = Folder::new();
        folder.save_list("pool.json", &[custom_pool("infra")]);
        folder.save_list("old.json", &configs);

        printed +=
            &assert_same_after_converting(&folder, "-f old.json -f pool.json").both_streams();
    }
    // Leaving everything where it is would pass too, so the seeds must reach both sides.
    for phrase in [
        "base64:",
        "link:",
        "directory: true",
        "owner: core",
        "- nosmt",
        "is also set by",
        "no hard links",
        "another command line",
    ] {
        assert!(printed.contains(phrase), "{phrase:?} never came up");
    }
    assert!(!printed.contains("---\n{"), "a document is printed as JSON");
}

#[test]
fn each_item_gets_the_action_that_it_had() {
    let restart = json!({"type": "Restart", "restart": {"serviceName": "a.service"}});
    let rules = json!({
        "files": [
            {"path": "/etc/a", "actions": [{"type": "Drain"}, restart]},
            {"path": "/etc/b", "actions": [{"type": "None"}]},
        ],
        "units": [{"name": "a.service", "actions": [restart]}],
    });
    let policy = object_of(
        "operator.openshift.io/v1",
        "MachineConfiguration",
        "cluster",
        json!({"nodeDisruptionPolicy": rules}),
    );
    let mut objects = Vec::from(
        ["a", "b", "c"].map(|name| file_config(name, &format!("/etc/{name}"), 0o644, "")),
    );
    objects.push(ignition_config(
        "d",
        json!({"systemd": {"units": [{"name": "a.service", "mask": true}]}}),
    ));
    objects.push(policy);

    let converted = documents(&convert(&objects));

    assert_eq!(
        converted[0]["spec"]["files"][0]["onChange"],
        json!({"drain": true, "restart": ["a.service"]})
    );
    assert_eq!(converted[1]["spec"]["files"][0]["onChange"], json!({}));
    assert_eq!(
        converted[2]["spec"]["files"][0]["onChange"],
        json!({"reboot": true})
    );
    let unit = json!({"name": "a.service", "masked": true, "onChange": {"restart": ["a.service"]}});
    assert_eq!(converted[3]["spec"]["units"][0], unit);
}

#[test]
fn what_a_node_config_cannot_say_stays_with_a_note() {
    let mut mixed = file_config("mixed", "/etc/a", 0o644, "a");
    mixed["spec"]["kernelType"] = json!("realtime");
    mixed["spec"]["extensions"] = json!(["usbguard"]);

    let output = convert(&[mixed]).assert_prints(&["keeps kernelType, extension usbguard"]);

    let [node_config, remainder] = documents(&output).try_into().unwrap();
    assert_eq!(node_config["spec"]["files"][0]["text"], "a");
    assert_eq!(remainder["spec"]["kernelType"], "realtime");
    assert_eq!(remainder["spec"]["config"]["storage"]["files"], json!([]));
}

#[test]
fn a_change_of_mode_or_a_label_that_is_no_role_keeps_its_machine_config() {
    let only_mode = ignition_config(
        "mode",
        json!({"storage": {"files": [{"path": "/etc/a", "mode": 0o600}]}}),
    );
    let mut labelled = file_config("labelled", "/etc/b", 0o644, "b");
    labelled["metadata"]["labels"]["team"] = json!("gpu");

    for (config, note) in [(only_mode, "only the mode"), (labelled, "the label team")] {
        let output = convert(std::slice::from_ref(&config)).assert_prints(&[note]);
        assert_eq!(documents(&output), [config]);
    }
}
