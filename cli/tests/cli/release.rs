//! `release`, as far as it goes with no registry.

use crate::support::*;

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: b}\n";

#[test]
fn nothing_is_pushed_that_the_operator_would_refuse_or_that_lacks_a_file() {
    let registry = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    registry.set_nonblocking(true).unwrap();
    let new = format!(
        "release new --name 1.0.0 -f dir --to-image {}/release",
        registry.local_addr().unwrap()
    );
    for (files, words) in [
        (
            &[("dir/README.md", "")][..],
            "has no .yaml, .yml or .json file",
        ),
        (
            &[("dir/a.yaml", MAP), ("dir/below/b.yaml", MAP)],
            "below/b.yaml\" would be left out",
        ),
        (&[("dir/a.YAML", MAP)], "with its ending in lower case"),
        (&[("dir/a.yaml", "a:\n\tb: 1")], "dir/a.yaml: line 2: a tab"),
        (
            &[("dir/kustomization.yaml", "resources: []")],
            "kustomization.yaml: an object's apiVersion is null",
        ),
        (
            &[
                ("dir/a.yaml", MAP),
                ("dir/b.yaml", &format!("{MAP}data: {{a: b}}")),
            ],
            "ConfigMap b/a is in \"a.yaml\" and again",
        ),
        (
            &[
                ("dir/a.yaml", MAP),
                (".docker/config.json", r#"{"auths": "hunter2"}"#),
            ],
            "cannot use the logins",
        ),
    ] {
        let folder = Folder::new();
        files
            .iter()
            .for_each(|(name, text)| drop(folder.write(name, text)));
        folder
            .mco(&new)
            .exits(1)
            .says(&[words])
            .never_says("hunter2");
    }
    assert!(registry.accept().is_err());
}
