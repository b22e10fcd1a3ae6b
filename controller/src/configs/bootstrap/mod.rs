//! The `bootstrap` command, which checks the version gate, generates configs and renders each pool,
//! from files to files.
//!
//! It shares those steps with the configs loop, so a cluster later renders the same names.

mod generators;
mod node_configs;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{anyhow, bail};
use clap::Args;
use mco_common::{BuildVersion, Raw};
use mco_crds::PoolConfiguration;
use mco_crds::names::{CONTROLLER_CONFIG, NAMESPACE};
use mco_crds::parsed::ValidatedPoolSpec;
use mco_manifests::{Kind, Manifests, Object, Subfolders};
use mco_render::{Diagnostic, Inputs, Rendered, Settings, Severity, Source};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::generated::{ConfigState, base};
use super::version_gate::{self, OpenVersionGate};
use super::{GeneratedConfigArgs, GeneratedConfigFlags};
use crate::observe::CachedConfig;

#[derive(Args)]
pub(crate) struct Bootstrap {
    /// A folder of manifests, which together hold the ControllerConfig, the pools and your
    /// MachineConfigs; repeatable
    #[arg(long, value_name = "DIR", required = true)]
    manifest_dir: Vec<PathBuf>,

    /// Where to write machine-pools, machine-configs and controller-config
    #[arg(long, value_name = "DIR")]
    dest_dir: PathBuf,

    /// The controller's namespace, which has the ConfigMaps that NodeConfigs refer to
    #[arg(long, value_name = "NAME", default_value = NAMESPACE)]
    namespace: String,

    #[command(flatten)]
    generated_configs: GeneratedConfigArgs,

    #[command(flatten)]
    version: BuildVersion,
}

/// An object to write, and its path below `--dest-dir`.
struct OutputFile {
    path: String,
    object: Value,
}

impl Bootstrap {
    /// Nothing is written unless every pool renders.
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let flags = self.generated_configs.load()?;
        let mut manifests = mco_manifests::read_paths(&self.manifest_dir, Subfolders::Include);
        manifests.fail_on_errors()?;

        let gate = open_version_gate(&manifests, self.version.get())?;
        generators::add_generated_configs(&mut manifests, &flags.generator_settings)?;
        node_configs::add_generated_configs(&mut manifests, &self.namespace);
        warn_of_left_out_objects(&mut manifests);
        let sources = collect_sources(&manifests, &gate, &flags)?;
        let mut files = render_pools(&mut manifests, &gate, &sources)?;

        manifests.fail_on_errors()?;
        for warning in &manifests.problems {
            eprintln!("warning: {warning}");
        }

        files.push(OutputFile {
            path: format!("controller-config/{CONTROLLER_CONFIG}.yaml"),
            object: json!(gate.controller_config()),
        });
        let tree = files.into_iter().map(|file| (file.path, file.object));
        mco_manifests::write_tree(&self.dest_dir, tree)?;
        Ok(())
    }
}

fn open_version_gate(
    manifests: &Manifests,
    controller_version: &str,
) -> anyhow::Result<OpenVersionGate> {
    let Some(controller_config) = manifests.get(Kind::ControllerConfig, CONTROLLER_CONFIG) else {
        bail!(
            "no ControllerConfig {CONTROLLER_CONFIG} is in --manifest-dir; add the output of \
             machine-config-operator bootstrap"
        );
    };

    match version_gate::check(Some(&to_raw(controller_config)?), controller_version) {
        Ok(gate) => Ok(gate),
        Err(closed) => bail!("{}", closed.message),
    }
}

fn warn_of_left_out_objects(manifests: &mut Manifests) {
    let mut warnings = Vec::new();
    for kind in Kind::OF_OPENSHIFT {
        for object in manifests.of(kind).filter(|_| kind != Kind::ClusterVersion) {
            let problem = "only OpenShift acts on this kind, so it is left out";
            let remedy = "write what it would do as a MachineConfig";
            warnings.push(object.problem(Severity::Warning, &[], problem, remedy));
        }
    }
    manifests.problems.extend(warnings);
}

/// Everything that the pools select from: the base configs, and the manifests' MachineConfigs.
fn collect_sources(
    manifests: &Manifests,
    gate: &OpenVersionGate,
    flags: &GeneratedConfigFlags,
) -> anyhow::Result<Vec<Source>> {
    let mut configs = BTreeMap::new();
    for object in manifests.of(Kind::MachineConfig) {
        configs.insert(object.name.clone(), CachedConfig::new(to_raw(object)?));
    }

    let mut sources = Vec::new();
    for role in base::ROLES {
        let existing = configs.remove(&base::name(role));
        if let Some(source) = base_source(role, gate, flags, existing.as_ref()) {
            sources.push(source);
        }
    }

    for source in configs.values().filter_map(CachedConfig::source) {
        match source.with_version_mismatch(gate.version()) {
            Some(source_with_error) => sources.push(source_with_error),
            None => sources.push(source.clone()),
        }
    }
    Ok(sources)
}

/// The base config of `role`, as the configs loop would see it after its write.
fn base_source(
    role: &str,
    gate: &OpenVersionGate,
    flags: &GeneratedConfigFlags,
    existing: Option<&CachedConfig>,
) -> Option<Source> {
    match base::plan(role, gate, flags, existing).state {
        ConfigState::UpToDate => existing?.source().cloned(),
        ConfigState::NeedsWrite(config) => {
            Some(Source::read(&config.metadata, &json!(config.spec)))
        }
        ConfigState::Failed(placeholder) => Some(*placeholder),
    }
}

/// Returns the files to write. The errors and warnings of rendering are added to the problems of
/// `manifests`.
fn render_pools(
    manifests: &mut Manifests,
    gate: &OpenVersionGate,
    sources: &[Source],
) -> anyhow::Result<Vec<OutputFile>> {
    let settings = render_settings(manifests, gate)?;
    if manifests.of(Kind::MachineConfigPool).next().is_none() {
        bail!(
            "no MachineConfigPool is in --manifest-dir; add the output of machine-config-operator \
             bootstrap"
        );
    }

    let mut files = Vec::new();
    let mut problems = Vec::new();
    for pool in manifests.of(Kind::MachineConfigPool) {
        let mut diagnostics = Vec::new();
        if let Some(result) = render_pool(pool, sources, &settings, &mut diagnostics) {
            files.push(pool_file(pool, &result.configuration));
            files.push(OutputFile {
                path: format!("machine-configs/{}.yaml", result.rendered.name),
                object: json!(gate.versioned_config(&result.rendered)),
            });
        }
        for diagnostic in &diagnostics {
            problems.push(manifests.problem(diagnostic, pool));
        }
    }

    manifests.problems.extend(problems);
    Ok(files)
}

fn render_settings(manifests: &Manifests, gate: &OpenVersionGate) -> anyhow::Result<Settings> {
    // A `Problem` is not `Send`, so only its text can become the error.
    let machine_configuration = manifests
        .machine_configuration()
        .map_err(|problem| anyhow!("{problem}"))?;
    let overrides = &machine_configuration.irreconcilable_validation_overrides;
    Ok(Settings::from(&gate.controller_config().spec).allowing(overrides))
}

struct RenderedPool {
    rendered: Rendered,
    configuration: PoolConfiguration,
}

/// Returns `None` if the pool cannot be rendered. All errors and warnings go to `diagnostics`.
fn render_pool(
    pool: &Object,
    sources: &[Source],
    settings: &Settings,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<RenderedPool> {
    let spec = ValidatedPoolSpec::read(&pool.spec());
    if let Err(error) = spec.rollout_budget() {
        diagnostics.push(error.clone());
    }

    let inputs = match &spec.configs {
        Ok(selector) => Inputs::select(selector, sources),
        Err(error) => {
            diagnostics.push(error.clone());
            return None;
        }
    };
    let rendered = match inputs.render(&pool.name, settings, None) {
        Ok(rendered) => rendered,
        Err(errors) => {
            diagnostics.extend(errors);
            return None;
        }
    };

    let mut source_names = Vec::new();
    for source in inputs.sources() {
        source_names.push(source.name());
        diagnostics.extend_from_slice(source.diagnostics());
    }
    diagnostics.extend_from_slice(&rendered.warnings);

    Some(RenderedPool {
        configuration: PoolConfiguration::new(&rendered.name, source_names),
        rendered,
    })
}

/// The pool as it is after a finished rollout of `configuration`.
fn pool_file(pool: &Object, configuration: &PoolConfiguration) -> OutputFile {
    let mut object = pool.value.clone();
    object["spec"]["configuration"] = json!(configuration);
    object["status"] = json!({"configuration": configuration});
    OutputFile {
        path: format!("machine-pools/{}.yaml", pool.name),
        object,
    }
}

/// The object as a watch would deliver it. A [`Raw`] can only be parsed from JSON text.
fn to_raw<K: DeserializeOwned>(object: &Object) -> anyhow::Result<Raw<K>> {
    let json = json!({"metadata": object.metadata(), "spec": object.value["spec"]});
    Ok(serde_json::from_str(&json.to_string())?)
}
