//! `create` builds a MachineConfig from local files, so that nobody has to encode them by hand.
//!
//! | Module | Job |
//! |---|---|
//! | `args` | The flags |
//! | `manifest` | The MachineConfig and its Ignition config, as they are printed |
//! | `storage` | The files and links |
//! | `systemd` | The units and drop-ins |
//! | `local` | Reads local files |

mod args;
mod local;
mod manifest;
mod storage;
mod systemd;

use anyhow::Context;
use mco_crds::names::label;
use mco_crds::{LabelSelector, Selector};
use mco_manifests::{Kind, Manifests, Problem};
use mco_render::{Inputs, Settings};
use serde_json::Value;

pub(crate) use self::args::Args;
use self::local::read_text;
use self::manifest::{MachineConfigManifest, ignition_config};
use crate::exit::Exit;
use crate::output::Output;
use crate::snapshot::{Assumptions, Origin, Snapshot};

pub(crate) fn run(args: &Args, output: &mut Output) -> anyhow::Result<Exit> {
    let ignition = build_or_read_ignition_config(args)?;

    let manifest = MachineConfigManifest::new(args, ignition)?;
    for problem in find_problems(&manifest, &args.role)? {
        output.problems.push(problem.without_file());
    }
    output.fail_on_errors()?;

    output.page.data(args.output, &manifest)?;
    Ok(Exit::Success)
}

fn build_or_read_ignition_config(args: &Args) -> anyhow::Result<Value> {
    let Some(path) = &args.ignition else {
        return Ok(serde_json::to_value(ignition_config(args)?)?);
    };
    let text = read_text(path)?;
    serde_json::from_str(&text).with_context(|| format!("--ignition {path:?} is not JSON"))
}

/// Reads the manifest back and renders it by itself, so that what is printed is known to render.
fn find_problems(manifest: &MachineConfigManifest, role: &str) -> anyhow::Result<Vec<Problem>> {
    let mut manifests = Manifests::default();
    manifests.add("", serde_json::to_vec(manifest)?);
    let mut problems = std::mem::take(&mut manifests.problems);
    let snapshot = Snapshot::new(manifests, Origin::Files, &Assumptions::default());
    let selector = selector_for_role(role)?;

    for config in snapshot.manifests.of(Kind::MachineConfig) {
        let Some(source) = snapshot.source(&config.name) else {
            continue;
        };
        problems.extend(snapshot.problems_of(source));

        let inputs = Inputs::select(&selector, [source]);
        let diagnostics = match inputs.render("", &Settings::default(), None) {
            Ok(rendered) => rendered.warnings,
            Err(errors) => errors,
        };
        for diagnostic in &diagnostics {
            problems.push(snapshot.manifests.problem(diagnostic, config));
        }
    }
    Ok(problems)
}

fn selector_for_role(role: &str) -> anyhow::Result<Selector> {
    let mut selector = LabelSelector::default();
    let labels = &mut selector.match_labels;
    labels.insert(label::ROLE.to_owned(), role.to_owned());
    Ok(Selector::new(Some(&selector))?)
}
