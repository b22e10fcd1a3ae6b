//! `bootstrap`: the gate, the base configs and the render, from files to files. A cluster later renders the same names.

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use mco_common::{BuildVersion, Raw};
use mco_crds::parsed::Spec;
use mco_crds::{ControllerConfig, PoolConfiguration, names};
use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::{Diagnostic, Inputs, Settings, Source};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Templates;
use super::base;
use super::gate::{self, Open};
use super::own::Own;
use crate::observe::CachedConfig;

#[derive(Args)]
pub(crate) struct Bootstrap {
    /// A folder of manifests, which together hold the ControllerConfig, the pools and your MachineConfigs; repeatable
    #[arg(long, value_name = "DIR", required = true)]
    manifest_dir: Vec<PathBuf>,
    /// Where to write machine-pools, machine-configs and controller-config
    #[arg(long, value_name = "DIR")]
    dest_dir: PathBuf,
    /// Templates for the base configs, as for start
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,
    #[command(flatten)]
    version: BuildVersion,
}

impl Bootstrap {
    /// Nothing is written unless every pool renders.
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let templates = Templates::load(self.templates.as_deref())?;
        let mut manifests = mco_manifests::read(&self.manifest_dir, true);
        if let Some(errors) = manifests.take_errors() {
            bail!("{errors}");
        }
        let config = manifests.get(Kind::ControllerConfig, names::CONTROLLER_CONFIG).with_context(|| {
            format!(
                "no ControllerConfig {} is in --manifest-dir; add the output of machine-config-operator bootstrap",
                names::CONTROLLER_CONFIG
            )
        })?;
        let open = match gate::check(Some(&raw::<ControllerConfig>(config)?), self.version.get()) {
            Ok(open) => open,
            Err(closed) => bail!("{}", closed.message),
        };

        let mut files = render_pools(&mut manifests, &open, &templates)?;
        if let Some(errors) = manifests.take_errors() {
            bail!("{errors}");
        }
        manifests
            .problems
            .iter()
            .for_each(|warning| eprintln!("warning: {warning}"));
        files.push((
            format!("controller-config/{}.yaml", names::CONTROLLER_CONFIG),
            json!(open.config()),
        ));
        Ok(mco_manifests::write_tree(&self.dest_dir, files)?)
    }
}

/// The files to write. What is wrong is added to the manifests' problems.
fn render_pools(
    manifests: &mut Manifests,
    open: &Open,
    templates: &Templates,
) -> anyhow::Result<Vec<(String, Value)>> {
    let sources = sources(manifests, open, templates)?;
    let overrides = manifests
        .machine_configuration()
        .map_err(|problem| anyhow::anyhow!("{problem}"))?
        .irreconcilable_validation_overrides;
    let settings = Settings::from(&open.config().spec).allowing(&overrides);
    let (mut files, mut problems) = (Vec::new(), Vec::new());
    for pool in manifests.of(Kind::MachineConfigPool) {
        let spec = Spec::read(&pool.spec());
        let inputs = spec
            .configs
            .as_ref()
            .map(|selector| Inputs::select(selector, &sources));
        let rendered = inputs
            .as_ref()
            .map_err(|fault| vec![(*fault).clone()])
            .and_then(|inputs| Ok((inputs.render(&pool.name, &settings, None)?, inputs)));
        let mut found: Vec<Diagnostic> = spec.rollout_budget().err().into_iter().cloned().collect();
        match rendered {
            Err(errors) => found.extend(errors),
            Ok((rendered, inputs)) => {
                let mut finished = pool.value.clone();
                let configuration = json!(PoolConfiguration::new(
                    &rendered.name,
                    inputs.sources().iter().map(|source| source.name())
                ));
                finished["spec"]["configuration"] = configuration.clone();
                finished["status"] = json!({"configuration": configuration});
                files.push((format!("machine-pools/{}.yaml", pool.name), finished));
                files.push((
                    format!("machine-configs/{}.yaml", rendered.name),
                    json!(open.stamp(&rendered)),
                ));
                found.extend(
                    inputs
                        .sources()
                        .iter()
                        .flat_map(|source| source.diagnostics())
                        .chain(&rendered.warnings)
                        .cloned(),
                );
            }
        }
        problems.extend(
            found
                .iter()
                .map(|diagnostic| manifests.problem(diagnostic, pool)),
        );
    }
    if manifests.of(Kind::MachineConfigPool).next().is_none() {
        bail!(
            "no MachineConfigPool is in --manifest-dir; add the output of machine-config-operator bootstrap"
        );
    }
    manifests.problems.extend(problems);
    Problem::tidy(&mut manifests.problems, false);
    Ok(files)
}

fn sources(
    manifests: &Manifests,
    open: &Open,
    templates: &Templates,
) -> anyhow::Result<Vec<Source>> {
    let mut configs = std::collections::BTreeMap::new();
    for object in manifests.of(Kind::MachineConfig) {
        configs.insert(object.name.clone(), CachedConfig::new(raw(object)?));
    }
    let mut sources = Vec::new();
    for role in base::ROLES {
        let existing = configs.remove(&base::name(role));
        sources.extend(
            match base::decide(role, open, templates, existing.as_ref()).1 {
                Own::Current => existing.and_then(|config| config.source().cloned()),
                Own::Write(config) => Some(Source::read(&config.metadata, &json!(config.spec))),
                Own::Faulty(source) => Some(source),
            },
        );
    }
    let own = configs.values().filter_map(CachedConfig::source);
    sources.extend(own.map(|source| {
        source
            .refused_by(open.version())
            .unwrap_or_else(|| source.clone())
    }));
    Ok(sources)
}

/// The object as the API server would send it.
fn raw<K: DeserializeOwned>(object: &Object) -> anyhow::Result<Raw<K>> {
    Ok(serde_json::from_str(
        &json!({"metadata": object.metadata(), "spec": object.value["spec"]}).to_string(),
    )?)
}
