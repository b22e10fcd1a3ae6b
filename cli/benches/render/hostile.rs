//! Inputs past each limit. The tests check that they are refused, and the benchmark times it.

use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use serde_json::{Value, json};

pub(crate) struct Case {
    pub(crate) name: &'static str,
    /// For `sh -c`, in the folder, with the binary as `$0`. It caps the address space at 300 MiB.
    pub(crate) script: String,
    /// What the refusal must say.
    pub(crate) words: &'static str,
}

fn config(name: &str, files: &[Value]) -> String {
    let metadata =
        json!({"name": name, "labels": {"machineconfiguration.openshift.io/role": "worker"}});
    let spec = json!({"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": files}}});
    json!({"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": metadata, "spec": spec}).to_string()
}

/// Writes the inputs to `folder`.
pub(crate) fn cases(folder: &Path) -> io::Result<Vec<Case>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(&vec![0; 1 << 20])?;
    let mebibyte = encoder.finish()?;
    let zeros = |index: usize, mebibytes| {
        let source = format!(
            "data:;base64,{}",
            base64::engine::general_purpose::STANDARD.encode(mebibyte.repeat(mebibytes))
        );
        json!({"path": format!("/{index}"), "contents": {"source": source, "compression": "gzip"}})
    };
    let five: Vec<_> = (0..5).map(|index| zeros(index, 60)).collect();
    let plain =
        json!({"path": "/a", "contents": {"source": format!("data:,{}", "a".repeat(20 << 20))}});
    let laughs = |first: &str| {
        let level = |level: usize| {
            format!(
                "a{level}: &a{level} [{}]\n",
                format!("*a{}, ", level - 1).repeat(9)
            )
        };
        format!(
            "a0: &a0 {first}\n{}",
            (1..12).map(level).collect::<String>()
        )
    };

    let inputs = [
        (
            "gzip bomb of 1 GiB",
            config("a", &[zeros(0, 1024)]),
            "64 MiB",
        ),
        (
            "300 MiB of contents in one config",
            config("a", &five),
            "256 MiB",
        ),
        (
            "300 MiB of contents in five",
            (0..5)
                .map(|index| config(&format!("c{index}"), &five[index..=index]))
                .collect(),
            "256 MiB",
        ),
        (
            "rendered config of 20 MiB",
            config("a", &[plain]),
            "over the limit",
        ),
        (
            "alias bomb of lists",
            laughs("lol"),
            "aliases expand too far",
        ),
        (
            "alias bomb of mappings",
            laughs("{a: {b: {c: {}}}}"),
            "aliases expand too far",
        ),
        (
            "alias bomb of one long string",
            laughs(&"a".repeat(1 << 20)),
            "aliases expand too far",
        ),
        (
            "65 levels of JSON",
            format!("{}1{}", "{\"a\":".repeat(65), "}".repeat(65)),
            "64 levels",
        ),
        (
            "a million levels of JSON",
            "{\"a\":".repeat(1_000_000),
            "64 levels",
        ),
        (
            "a million levels of YAML flow",
            "[".repeat(1_000_000),
            "64 levels",
        ),
        (
            "a million levels of YAML blocks",
            "- ".repeat(1_000_000),
            "64 levels",
        ),
    ];
    let case = |name, before: &str, path: &str, words| Case {
        name,
        script: format!("ulimit -v 307200; {before}\"$0\" render -f {path}"),
        words,
    };
    let mut cases = Vec::new();
    for (index, (name, text, words)) in inputs.into_iter().enumerate() {
        std::fs::write(folder.join(format!("{index}.yaml")), text)?;
        cases.push(case(name, "", &format!("{index}.yaml"), words));
    }
    std::fs::File::create(folder.join("huge.yaml"))?.set_len(257 << 20)?;
    cases.push(case("file of 257 MiB", "", "huge.yaml", "256 MiB"));
    cases.push(case(
        "endless standard input",
        "</dev/zero ",
        "-",
        "256 MiB",
    ));
    Ok(cases)
}
