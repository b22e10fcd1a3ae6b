//! `validate` on repositories as people keep them.

use serde_json::{Value, json};

use crate::support::{
    Folder, acm_policy, file_config, generator, ignition_config, kubelet_config, machine_config,
    object, object_of, run,
};

const HEADER: &str = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\n";

fn config(contents: &str) -> [Value; 1] {
    [file_config("50-a", "/a", 0o644, contents)]
}

fn config_with_decimal_mode() -> [Value; 1] {
    [file_config("50-a", "/a", 644, "a")]
}

#[test]
fn files_that_are_none_of_our_business_are_passed_over() {
    let folder = Folder::new();
    folder.save_list("repo/a.json", &config("a"));
    folder.write(
        "repo/chart.yaml",
        "kind: Service\nmetadata:\n  name: {{ .Values.name }}\n",
    );
    folder.write("repo/broken.yaml", "a: [");
    folder.write("repo/latin1.yaml", b"caf\xe9: 1");
    folder.write("repo/twice.yaml", "a: 1\na: 2");
    folder.write("repo/fedora.bu", "variant: fcos\nversion: 1.5.0");
    folder.write(
        "repo/ignition.json",
        r#"{"ignition": {"version": "3.2.0"}}"#,
    );
    folder.write(
        "repo/kinds.yaml",
        "- {group: machineconfiguration.openshift.io, kind: MachineConfig}",
    );
    folder.write("repo/.git/a.yaml", HEADER);

    let whole = folder.mco("validate --strict -R repo").assert_exit(0);
    whole.assert_prints(&["Passed over 3 unreadable files", "1 MachineConfig"]);
    folder
        .mco("validate --strict repo/chart.yaml repo/broken.yaml repo/fedora.bu")
        .assert_exit(0);
    folder.mco("validate -f repo/broken.yaml").assert_exit(1);
}

#[test]
fn a_broken_file_of_ours_is_an_error_and_a_template_a_warning() {
    let folder = Folder::new();
    folder.write("broken.yaml", format!("{HEADER}metadata: ["));
    folder.write(
        "utf16.yaml",
        HEADER
            .bytes()
            .flat_map(|byte| [byte, 0])
            .collect::<Vec<_>>(),
    );
    folder.write(
        "helm.yaml",
        format!("{HEADER}metadata:\n  name: {{{{ .Values.name }}}}\n"),
    );
    folder.save_list(
        "placeholder.json",
        &[machine_config("50-$role", "${ROLE}", json!({}))],
    );

    for name in ["broken.yaml", "utf16.yaml"] {
        folder.mco(&format!("validate {name}")).assert_exit(1);
    }
    for name in ["helm.yaml", "placeholder.json"] {
        let output = folder.mco(&format!("validate {name}")).assert_exit(0);
        output.assert_prints(&["warning", "unrendered template"]);
        folder.mco(&format!("render -f {name}")).assert_exit(1);
    }
}

#[test]
fn each_variant_of_a_name_is_checked() {
    let folder = Folder::new();
    folder.save_list("overlays/a/mc.json", &config_with_decimal_mode());
    folder.save_list("overlays/b/mc.json", &config("b"));
    folder.save_list("overlays/c/mc.json", &config("c"));

    let output = folder.mco("validate -R overlays").assert_exit(1);
    output.assert_prints(&["overlays/a/mc.json", "3 MachineConfigs", "1 error"]);
    folder
        .mco("validate --strict -R overlays --exclude overlays/a")
        .assert_exit(0);
    folder
        .mco("validate overlays/a/mc.json overlays/b/mc.json --exclude a")
        .assert_exit(0);
}

#[test]
fn one_name_twice_in_a_folder_is_an_error_unless_the_files_offer_a_choice() {
    let folder = Folder::new();
    for (name, contents) in [("chrony", "1"), ("motd", "2"), ("motd-arm", "3")] {
        folder.save_list(&format!("a/{name}.json"), &config(contents));
    }

    let copied = folder
        .mco("validate a/chrony.json a/motd.json")
        .assert_exit(1);
    copied.assert_prints(&["a different one of this name"]);
    folder
        .mco("validate a/motd.json a/motd-arm.json")
        .assert_exit(0)
        .assert_prints(&["1 warning"]);

    folder.write("a/kustomization.yaml", "resources: [motd.json]");
    folder.mco("validate --strict a").assert_exit(0);
}

#[test]
fn folders_are_merged_unless_they_are_overlays() {
    let folder = Folder::new();
    folder.save_list("r/a/mc.json", &[file_config("a", "/a", 0o644, "a")]);
    folder.save_list("r/b/mc.json", &[file_config("b", "/a/b", 0o644, "b")]);
    folder.mco("validate -R r").assert_exit(1);

    let only_mode = json!({"storage": {"files": [{"path": "/c", "mode": 0o600}]}});
    folder.save_list("r/b/mode.json", &[ignition_config("c", only_mode)]);
    folder.write("r/b/kustomization.yaml", "resources: [mc.json, mode.json]");
    folder.mco("validate -R r").assert_exit(0);
}

#[test]
fn a_patch_is_checked_only_for_what_it_sets() {
    let folder = Folder::new();
    let without_version = |mode: u32| {
        let spec = json!({"config": {"storage": {"files": [{"path": "/a", "mode": mode}]}}});
        object("MachineConfig", "not important", spec)
    };
    let soft_only = json!({"kubeletConfig": {"evictionSoft": {"memory.available": "1Gi"}}});
    folder.save_list(
        "o/patches/mc.json",
        &[
            without_version(0o600),
            object("KubeletConfig", "a", soft_only),
        ],
    );
    folder.mco("validate o/patches/mc.json").assert_exit(1);

    folder.write("o/kustomization.yaml", "patches: [{path: patches/mc.json}]");
    folder
        .mco("validate --strict o/patches/mc.json")
        .assert_exit(0);

    folder.save_list("o/patches/mc.json", &[without_version(644)]);
    folder
        .mco("validate -R o")
        .assert_exit(1)
        .assert_prints(&["644 is decimal", "1 error"]);
}

#[test]
fn only_a_listed_patch_may_lack_its_api_version() {
    let folder = Folder::new();
    folder.write("a.yaml", "kind: PerformanceProfile\nmetadata: {name: a}");
    folder
        .mco("validate a.yaml")
        .assert_exit(1)
        .assert_prints(&["apiVersion: performance.openshift.io/v2"]);

    folder.write("kustomization.yaml", "patches: [{path: a.yaml}]");
    folder.mco("validate --strict a.yaml").assert_exit(0);
}

#[test]
fn a_pool_without_selectors_is_a_patch() {
    let folder = Folder::new();
    for (spec, status) in [
        (json!({"maxUnavailable": 2}), 0),
        (json!({"maxUnavailable": "many"}), 1),
        (json!({"nodeSelector": {"matchLabels": {"infra": ""}}}), 1),
    ] {
        folder.save_list("pool.json", &[object("MachineConfigPool", "infra", spec)]);
        folder
            .mco("validate --strict pool.json")
            .assert_exit(status);
    }
}

#[test]
fn a_pool_whose_selectors_have_slipped_out_of_its_spec_is_no_patch() {
    let folder = Folder::new();
    let mut pool = object("MachineConfigPool", "infra", json!({}));
    pool["machineConfigSelector"] = json!({"matchLabels": {"a": "b"}});
    folder.save_list("pool.json", &[pool]);

    folder.mco("validate pool.json").assert_exit(1);
}

#[test]
fn a_patch_is_known_from_any_folder_and_at_any_depth() {
    let folder = Folder::new();
    folder.save_list(
        "a/b/c/d/patch.json",
        &[object("KubeletConfig", "a", json!({}))],
    );
    folder.write(
        "a/kustomization.yaml",
        "patches: [{path: b/c/d/patch.json}]",
    );

    let mut command = folder.command(env!("CARGO_BIN_EXE_kubectl-mco"));
    command.current_dir(folder.path().join("a/b/c/d"));
    run(command.args(["validate", "--strict", "patch.json"])).assert_exit(0);
}

#[test]
fn a_folder_above_the_named_one_is_never_excluded() {
    let folder = Folder::new();
    folder.save_list("docs/checkout/a.json", &config_with_decimal_mode());

    folder
        .mco("validate -R docs/checkout --exclude docs")
        .assert_exit(1);
    folder.mco("validate -R . --exclude docs").assert_exit(0);
}

#[test]
fn a_dollar_beside_a_mistake_does_not_excuse_it() {
    let folder = Folder::new();
    let file = json!({"path": "/a", "contents": {"source": "data:,echo%20$HOME%zz"}});
    let user = json!({"name": "core", "passwordHash": "$y$j9T$a$b", "homeDir": "/$USER"});
    for sections in [
        json!({"storage": {"files": [file]}}),
        json!({"passwd": {"users": [user, user]}}),
    ] {
        folder.save_list("a.json", &[ignition_config("a", sections)]);
        folder.mco("validate a.json").assert_exit(1);
    }
}

#[test]
fn a_misspelled_key_of_a_spec_gets_a_warning() {
    let folder = Folder::new();
    for (object, meant) in [
        (
            generator("KubeletConfig", "a", json!({"kubeletconfig": {}})),
            "kubeletConfig?",
        ),
        (
            object_of(
                "config.openshift.io/v1",
                "Proxy",
                "cluster",
                json!({"httpproxy": "a"}),
            ),
            "httpProxy?",
        ),
    ] {
        folder.save_list("a.json", &[object]);
        folder
            .mco("validate --strict a.json")
            .assert_exit(1)
            .assert_prints(&[meant]);
    }
}

#[test]
fn the_objects_inside_a_policy_are_checked() {
    let folder = Folder::new();
    let [bad] = config_with_decimal_mode();
    folder.write(
        "a.yaml",
        mco_manifests::to_yaml(&acm_policy("musthave", &bad)),
    );
    folder.save_list("b.json", &[acm_policy("mustnothave", &bad)]);

    folder
        .mco("validate a.yaml")
        .assert_exit(1)
        .assert_prints(&["  mode: 644"]);
    folder.mco("validate --strict b.json").assert_exit(0);
}

#[test]
fn a_generator_may_select_a_pool_that_is_not_in_the_files() {
    let folder = Folder::new();
    let mut config = kubelet_config("a", json!({"maxPods": 1}));
    config["spec"]["machineConfigPoolSelector"] = json!({"matchLabels": {"other": ""}});
    folder.save_list("other.json", std::slice::from_ref(&config));
    config["spec"]["kubeletConfig"]["maxPods"] = json!(-1);
    folder.save_list("invalid.json", &[config]);
    folder.save_list("none.json", &[object("KubeletConfig", "a", json!({}))]);
    let too_low = json!({"containerRuntimeConfig": {"pidsLimit": 1}});
    folder.save_list(
        "runtime.json",
        &[generator("ContainerRuntimeConfig", "a", too_low)],
    );

    folder.mco("validate --strict other.json").assert_exit(0);
    for name in ["invalid", "none", "runtime"] {
        folder
            .mco(&format!("validate {name}.json"))
            .assert_exit(1)
            .assert_prints(&[".json:"]);
    }
}

#[test]
fn sarif_has_the_place_and_the_words_of_each_problem() {
    let folder = Folder::new();
    folder.save_list("my#repo/a.json", &config_with_decimal_mode());

    let sarif = folder
        .mco("validate -R ./my#repo -o sarif")
        .assert_exit(1)
        .json();

    assert_eq!(sarif["version"], "2.1.0");
    let expected = json!([{
        "ruleId": "invalid-config",
        "level": "error",
        "message": {"text": "MachineConfig/50-a: spec.config.storage.files\\[0\\].mode (/a): \
                             644 is decimal, and means 01204; write 0644, or 420 in JSON"},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": "my%23repo/a.json"},
            "region": {"startLine": 24, "startColumn": 17},
        }}],
    }]);
    assert_eq!(sarif["runs"][0]["results"], expected);
}
