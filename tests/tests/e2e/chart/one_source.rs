//! The chart and the kustomize base install the same objects.

use std::collections::BTreeMap;
use std::fs;

use mco_tests::{Sandbox, deploy_folder, repository_folder};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::render;
use crate::support::*;

#[tokio::test]
async fn the_package_passes_the_linter_and_names_the_given_image_in_the_programs_version() {
    let helm = Helm::offline().await;
    let package = concat!("dist/mco-rs-", env!("CARGO_PKG_VERSION"), ".tgz");

    helm.run_script("packaging/chart", &["dist", "registry.example.com/mco-rs"])
        .await;

    helm.run(&format!("lint --strict --kube-version=1.32.0 {package}"))
        .await;
    let objects = helm
        .run(&format!("template --kube-version=1.32.0 {package}"))
        .await;
    let image = concat!(
        "\"registry.example.com/mco-rs:",
        env!("CARGO_PKG_VERSION"),
        "\""
    );
    assert_contains(&objects, image);
}

#[tokio::test]
async fn the_manifests_in_deploy_are_what_the_chart_generates() {
    let helm = Helm::offline().await;
    let generated = helm.folder().join("generated");

    helm.run_script("packaging/generate-manifests", &["generated"])
        .await;

    let mut compared = 0;
    for entry in WalkDir::new(&generated) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let name = path.strip_prefix(&generated).unwrap();
            let committed = fs::read(deploy_folder().join(name)).unwrap();
            let is_same = committed == fs::read(&path).unwrap();
            assert!(
                is_same,
                "{name:?} differs; run packaging/generate-manifests"
            );
            compared += 1;
        }
    }
    assert!(compared > 0);
}

/// This covers what is not generated: the list of files, the CRDs and the components' patches.
#[tokio::test]
async fn kustomize_and_helm_give_equal_objects_with_and_without_the_components() {
    let sandbox = Sandbox::installed().await.unwrap();
    let helm = Helm::offline().await;
    // kustomize accepts only a relative path.
    std::os::unix::fs::symlink(repository_folder(), helm.folder().join("checkout")).unwrap();

    let both = json!({"monitoring": {"enabled": true}, "clusterVersion": {"enabled": true}});
    for (components, values) in [
        (vec![], json!({})),
        (vec!["monitoring", "cluster-version"], both),
    ] {
        let in_checkout = |name| format!("checkout/deploy/components/{name}");
        let overlay = json!({
            "resources": ["checkout/deploy"],
            "components": Vec::from_iter(components.into_iter().map(in_checkout)),
        });
        fs::write(
            helm.folder().join("kustomization.yaml"),
            overlay.to_string(),
        )
        .unwrap();
        let kustomize = ["kustomize", helm.folder().to_str().unwrap()];
        let built = sandbox.oc(kustomize).await.unwrap();

        let from_kustomize = by_identity(mco_manifests::parse_documents(&built).unwrap());
        let from_helm = by_identity(render(&helm, &values).await);
        assert_eq!(
            Vec::from_iter(from_kustomize.keys()),
            Vec::from_iter(from_helm.keys())
        );
        for (identity, object) in &from_kustomize {
            assert_eq!(object, &from_helm[identity], "{identity}");
        }
    }
}

fn by_identity(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    for object in objects {
        let metadata = &object["metadata"];
        let identity = format!(
            "{} {} {}",
            object["kind"], metadata["namespace"], metadata["name"]
        );
        assert!(found.insert(identity, object).is_none());
    }
    found
}
