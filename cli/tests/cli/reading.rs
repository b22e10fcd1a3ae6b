//! The examples, saved in all the ways that people save files.

use mco_manifests::Kind;
use serde_json::{Value, json};

use crate::support::*;

const RENDER: &str = "render --pool infra -o json -f";

/// The examples in the top folder, as one text.
fn clean() -> String {
    let mut paths: Vec<_> = std::fs::read_dir(examples())
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.retain(|path| path.is_file());
    paths.sort();
    paths
        .iter()
        .map(|path| std::fs::read_to_string(path).unwrap())
        .collect::<Vec<_>>()
        .join("---\n")
}

fn objects() -> Vec<Value> {
    mco_manifests::read(&[examples()], false)
        .objects
        .values()
        .map(|object| object.value.clone())
        .collect()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// As `oc get -o yaml` prints what was applied.
fn as_dumped(mut object: Value) -> Value {
    let last_applied = object.to_string();
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.extend([
        (
            "annotations".into(),
            json!({"kubectl.kubernetes.io/last-applied-configuration": last_applied}),
        ),
        ("creationTimestamp".into(), json!("2026-01-01T00:00:00Z")),
        ("resourceVersion".into(), json!("123")),
        (
            "managedFields".into(),
            json!([{"fieldsV1": {"f:spec": {".": {}}}}]),
        ),
    ]);
    object
}

#[test]
fn the_examples_are_valid_and_their_comments_show_their_files() {
    let folder = Folder::new();
    folder
        .mco("validate --strict -f examples")
        .exits(0)
        .says(&["6 MachineConfigs and 1 pool"]);
    let rendered = folder.mco(&format!("{RENDER} examples")).exits(0).json();
    let host = mco_render::HostConfig::read("rendered", &rendered["spec"]).unwrap();
    let files: Vec<_> = host
        .items()
        .into_iter()
        .filter(|item| item.kind() == "path")
        .collect();
    assert_eq!(files.len(), 4);
    for item in files {
        let text = String::from_utf8(host.describe(&item).unwrap().contents.unwrap()).unwrap();
        assert!(
            clean().contains(
                &text
                    .lines()
                    .map(|line| format!("#   {line}\n"))
                    .collect::<String>()
            ),
            "{item}"
        );
    }
    assert_eq!(
        mco_manifests::read(&[examples()], false)
            .of(Kind::MachineConfiguration)
            .count(),
        1
    );
}

#[test]
fn every_way_of_saving_the_examples_renders_the_same() {
    let (folder, clean, objects) = (Folder::new(), clean(), objects());
    let expected = folder.mco(&format!("{RENDER} examples")).exits(0).out;
    let list = |kind: &str, items: Vec<Value>| json!({"apiVersion": "v1", "kind": kind, "metadata": {"resourceVersion": ""}, "items": items});
    let (crlf, marked) = (clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"));
    let strangers = "apiVersion: v1\nkind: Namespace\nmetadata: {name: x}\n---\nresources: [a.yaml]\n---\njust text\n---\n\
                     apiVersion: talos.example/v1\nkind: MachineConfig\nmetadata: {name: theirs}\n---\n";
    let anchored = clean.replace(
        "        - name: rpcbind.socket\n          mask: true",
        "        - <<: {mask: &yes true, name: overridden.service}\n          name: rpcbind.socket\n          mask: *yes",
    );
    let variants: Vec<(&str, Vec<u8>)> = vec![
        ("one file", clean.clone().into()),
        ("CRLF", crlf.clone().into()),
        ("byte order mark", marked.clone().into()),
        (
            "joined with cat, each with a mark",
            marked.replace("---\n", "---\n\u{feff}").into(),
        ),
        (
            "UTF-16 as PowerShell writes it",
            utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        ),
        ("UTF-16, big-endian", utf16(&marked, u16::to_be_bytes)),
        ("no last newline", clean.trim_end().into()),
        (
            "empty documents",
            format!(
                "%YAML 1.1\n---\n# nothing\n---\n{}...\n---\n",
                clean.replace("---\n", "---\n--- # again\n")
            )
            .into(),
        ),
        ("other kinds mixed in", format!("{strangers}{clean}").into()),
        ("anchors and merge keys", anchored.into()),
        ("0o644", clean.replace("0644", "0o644").into()),
        (
            "decimal and hex modes",
            clean
                .replacen("0644", "420", 1)
                .replace("0644", "0x1a4")
                .into(),
        ),
        ("yes for true", clean.replace(": true", ": yes").into()),
        (
            "a JSON List",
            format!("{:#}", list("List", objects.clone())).into(),
        ),
        (
            "JSON with tabs, CRLF and a mark",
            format!("\u{feff}{:#}", list("List", objects.clone()))
                .replace("\n  ", "\r\n\t")
                .into(),
        ),
        (
            "a JSON object a line",
            objects
                .iter()
                .map(|object| format!("{object}\n"))
                .collect::<String>()
                .into(),
        ),
        ("a JSON array", json!(objects).to_string().into()),
        (
            "a List in a List",
            list("List", vec![list("List", objects.clone())])
                .to_string()
                .into(),
        ),
        (
            "a dump",
            mco_manifests::to_yaml(&list(
                "List",
                objects.iter().cloned().map(as_dumped).collect(),
            ))
            .into(),
        ),
    ];
    for (how, bytes) in variants {
        assert!(
            how == "one file" || bytes != clean.as_bytes(),
            "{how} changes nothing"
        );
        folder.write("saved.txt", &bytes);
        for run in [
            folder.mco(&format!("{RENDER} saved.txt")),
            folder.pipe(&bytes, &format!("{RENDER} -")),
        ] {
            assert_eq!((&*run.err, &run.out), ("", &expected), "{how}");
        }
    }
}

#[test]
fn a_folder_gives_its_manifests_and_those_below_only_with_recursion() {
    let folder = Folder::new();
    folder.save("in/a.json", &[file("a", "/a", 0o644, "")]);
    folder.save("in/below/b.yml", &[file("b", "/b", 0o644, "")]);
    folder.write("in/README.md", "{ not a manifest");
    folder
        .mco("render -f in")
        .exits(0)
        .says(&["/a"])
        .never_says("/b");
    folder
        .mco("render -R -f in -f in/a.json")
        .exits(0)
        .says(&["from 2 MachineConfigs"]);
    folder.write("empty/below/b.yaml", "");
    folder
        .mco("render -f empty -f absent.yaml")
        .exits(1)
        .says(&["add -R", "absent.yaml", "No such file"]);
}

#[test]
fn a_rendered_config_among_the_files_is_no_input() {
    let folder = Folder::new();
    let rendered = folder.mco(&format!("{RENDER} examples")).out;
    folder.write(
        "rendered.json",
        rendered.replace(
            "\"metadata\": {",
            &format!("\"metadata\": {{\"labels\": {{\"{ROLE}\": \"worker\"}},"),
        ),
    );
    assert_eq!(
        folder
            .mco(&format!("{RENDER} examples -f rendered.json"))
            .exits(0)
            .out,
        rendered
    );
}

#[test]
fn what_is_not_a_manifest_is_named_for_what_it_is() {
    let head = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\n";
    let cases: Vec<(Vec<u8>, &[&str])> = vec![
        (
            "variant: openshift\nversion: 4.16.0\nmetadata: {name: a}\n".into(),
            &["Butane", "butane FILE |"],
        ),
        (
            r#"{"ignition": {"version": "3.2.0"}}"#.into(),
            &["bare Ignition", "--ignition"],
        ),
        (
            format!("{head}metadata:\n  name: {{{{ .Values.name }}}}\n").into(),
            &["unrendered template", "helm template", ":4:"],
        ),
        (
            format!("{{{{- if .Values.on }}}}\n{head}{{{{- end }}}}\n").into(),
            &["unrendered template"],
        ),
        (
            format!("{head}metadata:\n  name: \"50-{{{{ .Values.role }}}}\"\n").into(),
            &["unrendered template"],
        ),
        (
            format!("{head}metadata:\n\tname: a\n").into(),
            &["a tab indents", ":4:"],
        ),
        (
            format!("{head}metadata:\n  name: a\n labels: {{}}\n").into(),
            &["not valid YAML", ":5:"],
        ),
        (
            "{\"kind\": \"List\",\n \"items\": [".into(),
            &["not valid JSON", ":2:"],
        ),
        (
            format!("```yaml\n{head}```\n").into(),
            &["Markdown code fence"],
        ),
        (
            format!("{head}metadata:\n  name:\u{a0}a\n  labels: {{}}\n").into(),
            &["no-break space"],
        ),
        (
            "apiVersion: other/v1\nkind: MachineConfig\nspec: {kernelArguments: [a]}\n".into(),
            &["\"other/v1\" is not known"],
        ),
        (b"# ok\n# caf\xe9\n".into(), &["not UTF-8", ":2:"]),
        (
            utf16(&clean(), u16::to_le_bytes),
            &[
                "UTF-16 without a byte order mark",
                "save the file as UTF-8",
                ":1:",
            ],
        ),
        (
            head.replace("MachineConfig", "machineconfig").into(),
            &["kind: MachineConfig"],
        ),
        (
            head.replace("/v1", "/v1alpha1").into(),
            &["apiVersion: machineconfiguration.openshift.io/v1 "],
        ),
        (
            head.replace("openshift", "openshfit").into(),
            &["apiVersion: machineconfiguration.openshift.io/v1 "],
        ),
        (
            "spec: {kernelArguments: [a]}\n".into(),
            &["kind is missing"],
        ),
        (
            format!("{head}metadata: {{name: 50_Motd}}\n").into(),
            &["metadata.name", "lower-case"],
        ),
        (
            format!("{head}metadata: {{name: a, labels: {{b: true}}}}\n").into(),
            &["metadata.labels.b", "quotes"],
        ),
    ];
    let folder = Folder::new();
    for (bytes, words) in cases {
        folder.write("odd.yaml", bytes);
        folder
            .mco("render -f examples -f odd.yaml")
            .exits(1)
            .says(&["odd.yaml"])
            .says(words);
    }
}

#[test]
fn of_two_equal_keys_the_last_counts_as_with_kubectl() {
    let folder = Folder::new();
    let text = std::fs::read_to_string(examples().join("chrony.yaml")).unwrap();
    folder.write(
        "a.yaml",
        text.replace("  labels:\n", &format!("  labels:\n    {ROLE}: master\n")),
    );
    folder.mco("render -f a.yaml").exits(0).says(&[
        "/etc/chrony.conf",
        "warning: this key stands twice",
        "a.yaml:13:",
    ]);
}
