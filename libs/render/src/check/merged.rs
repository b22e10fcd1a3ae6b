//! What can only go wrong when valid configs are put together.

use std::collections::HashMap;

use super::entries::{ID_AND_NAME, TOO_LARGE, has_id_and_name};
use super::{duplicates, first_boot, layout};
use crate::ignition::contents::{self, CONFIG_LIMIT};
use crate::provenance::Finding;
use crate::report::Report;
use crate::tree::At;
use crate::{Item, Step};

/// `sizes` has what each file came to in the last config that gives its contents.
pub(crate) fn check(spec: &At, sizes: &HashMap<&str, u64>) -> Vec<Finding> {
    let config = spec.get("config");
    // Known sizes settle this before anything is inflated again. The count below covers a `compression` set later.
    let mut known = 0;
    for path in config
        .get("storage")
        .items("files")
        .map(|file| file.get("path").text())
    {
        known += sizes.get(path).unwrap_or(&0);
        if known > CONFIG_LIMIT {
            return vec![Finding::new(
                Item::Path(path.into()),
                TOO_LARGE.0.into(),
                TOO_LARGE.1,
            )];
        }
    }
    let mut findings = Vec::new();
    let mut on_entry = |entry: &At, problem: String, remedy: &str| {
        findings.push(Finding::new(
            Item::Path(entry.get("path").text().into()),
            problem,
            remedy,
        ));
    };
    for clash in layout::clashes(&config) {
        on_entry(&clash.entry, clash.problem, clash.remedy);
    }
    for (_, entry) in config.get("storage").entries() {
        if has_id_and_name(&entry.get("user")) || has_id_and_name(&entry.get("group")) {
            on_entry(
                &entry,
                format!("after the merge {ID_AND_NAME}"),
                "use the same of the two in each",
            );
        }
    }
    let mut total = 0;
    for file in config.get("storage").items("files") {
        let contents = file.get("contents");
        if !contents.get("source").is_set() {
            let remedy = "add contents.source (\"data:,\" for an empty file)";
            on_entry(
                &file,
                "no MachineConfig of this pool gives the file's contents".into(),
                remedy,
            );
        }
        match contents::verify(contents.value) {
            Ok(size) => total += size,
            Err(error) => on_entry(
                &file,
                format!("after the merge {error}"),
                "give the source, its compression and its hash together",
            ),
        }
        if total > CONFIG_LIMIT {
            on_entry(&file, TOO_LARGE.0.into(), TOO_LARGE.1);
            break;
        }
    }

    let kernel = spec.get("kernelType").text();
    if kernel != "default"
        && spec
            .items("extensions")
            .any(|extension| extension.text() == "kernel-devel")
    {
        let problem = format!("extension kernel-devel does not work with kernelType {kernel}");
        findings.push(Finding::new(
            Item::Extension("kernel-devel".into()),
            problem,
            "remove one of the two",
        ));
    }
    findings.extend(first_boot_findings(&config));
    findings
}

fn first_boot_findings(config: &At) -> impl Iterator<Item = Finding> {
    let mut report = Report::new("");
    first_boot::check(config, &mut report);
    duplicates::check(config, &mut report);
    report
        .diagnostics
        .into_iter()
        .filter(|diagnostic| diagnostic.is_error())
        .map(|diagnostic| {
            let keys = diagnostic.field.steps().iter().skip(2).take(2);
            let keys: Vec<_> = keys
                .filter_map(|step| {
                    if let Step::Key(key) = step {
                        Some(&**key)
                    } else {
                        None
                    }
                })
                .collect();
            let problem = format!(
                "after the merge, at {}: {}",
                diagnostic.field, diagnostic.problem
            );
            Finding::new(Item::FirstBoot(keys.join(".")), problem, &diagnostic.remedy)
        })
}
