//! The files that the items need on hosts of different sorts.

use mco_render::node_config::{HostFile, host_files};
use serde_json::{Value, json};

use super::{CERTIFICATE, host_config, host_with};
use crate::support::assert_says;

fn files_on(facts: Value, spec: Value) -> Result<Vec<HostFile>, String> {
    host_files(&host_config(spec), &host_with(facts), &|_| String::new())
}

fn mirrors(registry: &str, urls: &[&str]) -> Value {
    json!({"registryMirrors": [{"registry": registry, "mirrors": urls}]})
}

#[test]
fn containerd_gets_the_mirrors_in_their_order() {
    let spec = mirrors(
        "r.example:5000",
        &["https://z.example/", "http://a.example/cache"],
    );
    let files = files_on(json!({"runtime": "containerd"}), spec).unwrap();

    assert_eq!(
        files[0].path,
        "/etc/containerd/certs.d/r.example:5000/hosts.toml"
    );
    let expected = "\n[host.\"https://z.example\"]\n\
                    capabilities = [\"pull\", \"resolve\"]\n\
                    \n[host.\"http://a.example/v2/cache\"]\n\
                    override_path = true\n\
                    capabilities = [\"pull\", \"resolve\"]\n";
    assert!(files[0].text.ends_with(expected), "{}", files[0].text);
}

#[test]
fn cri_o_also_takes_a_part_of_a_registry_and_a_pattern() {
    let registry_in = |registry| {
        let files = files_on(
            json!({"runtime": "crio"}),
            mirrors(registry, &["http://m.example/v2/a"]),
        );
        toml::from_str::<Value>(&files.unwrap()[0].text).unwrap()["registry"].clone()
    };
    let mirror = json!([{"location": "m.example/a", "insecure": true}]);

    let expected =
        json!([{"prefix": "quay.io/team", "location": "quay.io/team", "mirror": mirror}]);
    assert_eq!(registry_in("quay.io/team"), expected);
    assert_eq!(
        registry_in("*.example"),
        json!([{"prefix": "*.example", "mirror": mirror}])
    );
}

#[test]
fn rke2_gets_a_mirrors_path_as_a_rewrite() {
    let files = files_on(
        json!({"distribution": "rke2"}),
        mirrors("docker.io", &["https://m.example/hub"]),
    )
    .unwrap();

    assert_eq!(files[0].path, "/etc/rancher/rke2/registries.yaml");
    let entry = json!({"endpoint": ["https://m.example"], "rewrite": {"^(.*)$": "hub/$1"}});
    let settings: Value = serde_saphyr::from_str(&files[0].text).unwrap();
    assert_eq!(settings, json!({"mirrors": {"docker.io": entry}}));
}

#[test]
fn what_a_host_cannot_express_is_refused() {
    let containerd = json!({"runtime": "containerd"});
    let mut own_config = mirrors("docker.io", &["https://a"]);
    own_config["files"] = json!([{"path": "/etc/containerd/config.toml", "text": "version = 2"}]);
    let cases = [
        (
            containerd.clone(),
            mirrors("quay.io/team", &["https://a"]),
            "only whole registries",
        ),
        (
            containerd.clone(),
            mirrors("*.example", &["https://a"]),
            "only whole registries",
        ),
        (containerd, own_config, "sets no config_path"),
        (
            json!({"distribution": "k3s"}),
            mirrors("docker.io", &["https://a/a", "https://b"]),
            "the same path",
        ),
        (json!({}), mirrors("docker.io", &["https://a"]), "runs none"),
        (
            json!({}),
            json!({"trustedCAs": [{"name": "a", "text": CERTIFICATE}]}),
            "ca-certificates",
        ),
    ];
    for (facts, spec, words) in cases {
        assert_says(&files_on(facts, spec).unwrap_err(), &[words]);
    }
}

#[test]
fn each_certificate_gets_a_file_where_the_distribution_looks() {
    let bundle = format!("{CERTIFICATE}{}", CERTIFICATE.replace("AQE=", "AQI="));
    let spec = json!({"trustedCAs": [{"name": "corp", "text": bundle}]});

    let files = files_on(json!({"trustStore": "fedora"}), spec).unwrap();

    assert_eq!(files.len(), 2);
    assert_ne!(files[0].path, files[1].path);
    assert_says(
        &files[0].path,
        &["/etc/pki/ca-trust/source/anchors/mco-rs-corp-", ".crt"],
    );
    assert_eq!(files[0].text, CERTIFICATE);
}
