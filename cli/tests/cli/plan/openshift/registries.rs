//! Mirror sets and the Image config.

use serde_json::{Value, json};

use super::{added_lines, cluster_config, generated_config};
use crate::plan::dump::Dump;
use crate::support::object_of;

const REGISTRIES_CONF: &str = "/etc/containers/registries.conf";
const POLICY_JSON: &str = "/etc/containers/policy.json";

/// What OpenShift writes for [`existing_set`].
const STORED: &str = r#"unqualified-search-registries = ["registry.access.redhat.com", "docker.io"]
short-name-mode = ""

[[registry]]
  prefix = ""
  location = "a.example"

  [[registry.mirror]]
    location = "m.example/a"
    pull-from-mirror = "digest-only"
"#;

fn digest_set(name: &str, source: &str, mirrors: &[&str]) -> Value {
    let spec = json!({"imageDigestMirrors": [{"source": source, "mirrors": mirrors}]});
    cluster_config("ImageDigestMirrorSet", name, spec)
}

fn existing_set() -> Value {
    digest_set("existing", "a.example", &["m.example/a"])
}

fn image_config(lists: Value) -> Value {
    cluster_config("Image", "cluster", json!({"registrySources": lists}))
}

fn dump_without_objects() -> Dump {
    let names = [
        "99-master-generated-registries",
        "99-worker-generated-registries",
    ];
    let configs =
        names.map(|name| generated_config(name, "Image/cluster", REGISTRIES_CONF, STORED));
    Dump::of_openshift("4.18", &configs)
}

fn dump() -> Dump {
    let mut dump = dump_without_objects();
    dump.objects
        .extend([existing_set(), image_config(json!({}))]);
    dump
}

#[test]
fn each_kind_of_change_has_its_cost() {
    let tags = json!({"imageTagMirrors": [{"source": "b.example", "mirrors": ["m.example/b"]}]});
    let mut never_contact = existing_set();
    never_contact["spec"]["imageDigestMirrors"][0]["mirrorSourcePolicy"] =
        json!("NeverContactSource");

    for (object, expected) in [
        (digest_set("new", "b.example", &["m.example/b"]), "reload"),
        (digest_set("new", "a.example", &["n.example/a"]), "reload"),
        (
            digest_set("existing", "a.example", &["n.example/a"]),
            "drain",
        ),
        (never_contact, "drain"),
        (cluster_config("ImageTagMirrorSet", "tags", tags), "drain"),
        (
            image_config(json!({"allowedRegistries": ["a.example"]})),
            "reload",
        ),
        (
            image_config(json!({"blockedRegistries": ["b.example"]})),
            "drain",
        ),
        (
            image_config(json!({"insecureRegistries": ["m.example"]})),
            "drain",
        ),
        (
            image_config(json!({"containerRuntimeSearchRegistries": ["a.example"]})),
            "reboot",
        ),
    ] {
        let pool = dump().plan_of_workers(std::slice::from_ref(&object));
        assert_eq!(pool["disruption"], expected, "{object}");
    }
}

#[test]
fn a_new_mirror_adds_only_its_own_lines_in_both_pools() {
    let set = [digest_set("new", "a.example", &["n.example/a"])];

    let pool = dump().plan_of_workers(&set);

    let lines = [
        "",
        "[[registry.mirror]]",
        "location = \"n.example/a\"",
        "pull-from-mirror = \"digest-only\"",
    ];
    assert_eq!(added_lines(&pool, REGISTRIES_CONF), lines);
    dump()
        .plan(&set)
        .assert_prints(&["2 pools and 8 nodes", "from ImageDigestMirrorSet/new"]);
}

#[test]
fn a_blocked_repository_inherits_the_mirrors_of_its_registry() {
    let pool =
        dump().plan_of_workers(&[image_config(json!({"blockedRegistries": ["a.example/x"]}))]);

    let lines = added_lines(&pool, REGISTRIES_CONF).join("\n");
    assert!(
        lines.contains("location = \"a.example/x\"\nblocked = true"),
        "{lines}"
    );
    assert!(lines.contains("location = \"m.example/a/x\""), "{lines}");
    let policy: Value = serde_json::from_str(&added_lines(&pool, POLICY_JSON).concat()).unwrap();
    assert_eq!(
        policy["transports"]["docker"],
        json!({"a.example/x": [{"type": "reject"}]})
    );
}

#[test]
fn the_registry_of_the_release_is_blocked_only_if_it_has_a_mirror() {
    let block = image_config(json!({"blockedRegistries": ["quay.io"]}));
    dump().plan(std::slice::from_ref(&block)).assert_exit(0);

    let pool = dump().plan_of_workers(&[block, digest_set("quay", "quay.io", &["m.example/q"])]);

    let policy = added_lines(&pool, POLICY_JSON).concat();
    assert!(
        policy.contains("ocp-release\": [{\"type\": \"insecureAcceptAnything\""),
        "{policy}"
    );
}

#[test]
fn deleting_a_set_drains() {
    let dump = dump();
    dump.folder.save_list("old.json", &[existing_set()]);

    dump.mco("plan --delete old.json")
        .assert_exit(1)
        .assert_prints(&["8 to drain"]);
}

#[test]
fn a_dump_that_lacks_some_sets_gives_no_guess() {
    let dump = dump_without_objects();

    dump.plan(&[existing_set()]).assert_exit(0);
    let other = dump.plan(&[digest_set("new", "b.example", &["m.example/b"])]);
    other
        .assert_exit(3)
        .assert_prints(&["ImageDigestMirrorSet/new", "add idms"]);
    dump.mco("plan --delete new.json").assert_exit(3);
}

#[test]
fn before_4_13_only_the_older_kind_is_read() {
    let dump = Dump::of_openshift("4.12", &[]);
    let spec =
        json!({"repositoryDigestMirrors": [{"source": "a.example", "mirrors": ["m.example"]}]});
    let older = object_of(
        "operator.openshift.io/v1alpha1",
        "ImageContentSourcePolicy",
        "a",
        spec,
    );

    dump.plan(&[existing_set()]).assert_exit(2);
    let pool = dump.plan_of_workers(&[older]);

    assert_eq!(pool["disruption"], "reload");
    assert!(added_lines(&pool, REGISTRIES_CONF).contains(&"mirror-by-digest-only = true".into()));
}

#[test]
fn what_openshift_would_refuse_is_an_error() {
    let mut other_policy = digest_set("other", "a.example", &["n.example"]);
    other_policy["spec"]["imageDigestMirrors"][0]["mirrorSourcePolicy"] =
        json!("NeverContactSource");

    for (object, words) in [
        (
            other_policy,
            "ImageDigestMirrorSet/existing has another policy",
        ),
        (
            digest_set("a", "https://b.example", &["m.example"]),
            "[0].source",
        ),
        (
            digest_set("a", "b.example", &["*.example"]),
            "[0].mirrors[0]",
        ),
        (
            image_config(json!({"allowedRegistries": ["a"], "blockedRegistries": ["b"]})),
            "both",
        ),
    ] {
        dump()
            .plan(&[object])
            .assert_exit(2)
            .assert_prints(&[words]);
    }
}

#[test]
fn an_empty_list_still_rewrites_the_file() {
    let no_mirrors = json!({"imageDigestMirrors": []});
    for object in [
        cluster_config("ImageDigestMirrorSet", "empty", no_mirrors),
        image_config(json!({"insecureRegistries": []})),
    ] {
        Dump::of_openshift("4.18", &[])
            .plan(&[object])
            .assert_exit(1)
            .assert_prints(&[REGISTRIES_CONF]);
    }
}

#[test]
fn a_mirror_for_both_digests_and_tags_does_not_make_other_changes_drain() {
    let for_tags = "\n  [[registry.mirror]]\n    location = \"m.example/a\"\n    pull-from-mirror = \"tag-only\"\n";
    let name = "99-worker-generated-registries";
    let stored = generated_config(
        name,
        "Image/cluster",
        REGISTRIES_CONF,
        &format!("{STORED}{for_tags}"),
    );
    let tags = json!({"imageTagMirrors": [{"source": "a.example", "mirrors": ["m.example/a"]}]});
    let mut dump = Dump::of_openshift("4.18", &[stored]);
    dump.objects.extend([
        existing_set(),
        cluster_config("ImageTagMirrorSet", "tags", tags),
    ]);

    let pool = dump.plan_of_workers(&[digest_set("new", "b.example", &["m.example/b"])]);

    assert_eq!(pool["disruption"], "reload");
}
