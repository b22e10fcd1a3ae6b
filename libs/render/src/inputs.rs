//! Selects a pool's sources and renders them. [`Inputs::render`] lists the steps of a render.

use std::collections::HashMap;

use mco_crds::diagnostic::{Diagnostic, Severity, abridged};
use mco_crds::{MachineConfigSpec, Selector};

use crate::check::{check_merged, files_without_contents};
use crate::host::HostConfig;
use crate::item::ItemError;
use crate::merge::merge_sources;
use crate::node_config::conflicts::find_conflicts;
use crate::provenance::Provenance;
use crate::reconcilable::first_boot_errors;
use crate::rendered::{Rendered, Target};
use crate::settings::Settings;
use crate::size;
use crate::source::Source;

/// The sources that one pool selects, in merge order.
#[derive(Clone, Debug)]
pub struct Inputs<'a> {
    selector: &'a Selector,
    sources: Vec<&'a Source>,
}

impl<'a> Inputs<'a> {
    /// Picks the sources that `selector` matches. The order of `all` makes no difference.
    ///
    /// The caller must keep rendered configs out of `all`; see [`is_rendered`](crate::is_rendered).
    pub fn select(selector: &'a Selector, all: impl IntoIterator<Item = &'a Source>) -> Self {
        let mut sources: Vec<&Source> = Vec::new();
        for source in all {
            if selector.matches(|key| source.label(key)) {
                sources.push(source);
            }
        }
        sources.sort_by_cached_key(|source| source.merge_position());
        remove_twins(&mut sources);
        Self { selector, sources }
    }

    /// The selected sources, in merge order. Later ones win.
    pub fn sources(&self) -> &[&'a Source] {
        &self.sources
    }

    /// Works out which source sets which item.
    pub fn provenance(&self) -> Provenance {
        Provenance::new(&self.sources)
    }

    /// Renders the pool's config, or returns every error of the first step that fails.
    ///
    /// `target` is the pool's target, if it has one. A result that means the same as the target
    /// keeps the target's name, and a change that running nodes cannot make is an error.
    pub fn render(
        &self,
        pool: &str,
        settings: &Settings,
        target: Option<&Target>,
    ) -> Result<Rendered, Vec<Diagnostic>> {
        self.check_sources()?;

        let merged = merge_sources(&self.sources, settings);
        let spec = merged.to_api_spec();
        let mut warnings = self.check_size(&spec)?;
        let mut errors = check_merged(&merged, &self.file_sizes());
        if !settings.sources_are_partial {
            errors.extend(files_without_contents(&merged));
        }
        let (errors, tolerated_errors) = self.split_off_tolerated(errors);
        self.fail_on(errors)?;

        let host = HostConfig::from_spec(&merged);
        let digest = host.digest();
        let target = target.filter(|target| target.is_for(pool));
        let name = match target {
            Some(target) if target.digest() == digest => target.name().to_owned(),
            _ => digest.name_for(pool),
        };

        warnings.extend(self.check_against_nodes(&host, &name, settings, target)?);

        Ok(Rendered {
            name,
            os_image_overridden: spec.os_image_url != settings.os_image,
            spec,
            host,
            digest,
            warnings,
            tolerated_errors,
        })
    }

    /// Fails if the pool's nodes could not take `host`, which is to have the name `name`. Otherwise
    /// returns the warnings about what some of them might not take.
    fn check_against_nodes(
        &self,
        host: &HostConfig,
        name: &str,
        settings: &Settings,
        target: Option<&Target>,
    ) -> Result<Vec<Diagnostic>, Vec<Diagnostic>> {
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        let is_known = target.is_some_and(|target| target.name() == name)
            || settings.known_configs.iter().any(|known| known == name);
        match target {
            // If the name stays the same, there is no change to check. That holds even if the
            // target's digest differs: its name shows that it was rendered with this result's
            // meaning, so someone has edited the stored object since, and it does not show what the
            // nodes run.
            Some(target) if target.name() == name => {}
            Some(target) => {
                let baseline = target.baseline();
                errors = baseline.irreconcilable_changes(host, &settings.overrides);
            }
            // With no target, the nodes start from the empty config.
            None if settings.nodes_are_installed && !is_known => {
                errors = first_boot_errors(host, &settings.overrides);
            }
            None => warnings = first_boot_errors(host, &settings.overrides),
        }

        for fault in &host.faults.0 {
            if is_known || target.is_some_and(|target| target.has_fault(fault)) {
                warnings.push(fault.clone());
            } else if !errors.contains(fault) {
                errors.push(fault.clone());
            }
        }
        self.fail_on(errors)?;
        Ok(self.warnings_of(warnings))
    }

    /// Fails if there is no source, if any has errors of its own, or if a NodeConfig conflicts with
    /// another source.
    fn check_sources(&self) -> Result<(), Vec<Diagnostic>> {
        if self.sources.is_empty() {
            return Err(vec![self.no_sources_error()]);
        }

        let mut errors = Vec::new();
        for source in &self.sources {
            for diagnostic in source.diagnostics() {
                if diagnostic.is_error() {
                    errors.push(diagnostic.clone());
                }
            }
        }
        errors.extend(find_conflicts(&self.sources));
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors)
        }
    }

    fn no_sources_error(&self) -> Diagnostic {
        if self.selector.is_empty() {
            return Diagnostic::of_pool(
                Severity::Error,
                "spec.machineConfigSelector is empty, and so matches no MachineConfig".into(),
                "select the role worker and the pool's own",
            );
        }

        let selector = abridged(&self.selector.to_string());
        Diagnostic::of_pool(
            Severity::Error,
            format!("no MachineConfigs found matching selector {selector}"),
            "label one to match, or mend spec.machineConfigSelector",
        )
    }

    /// Fails if the spec is too large. Otherwise returns the warnings about its size.
    fn check_size(&self, spec: &MachineConfigSpec) -> Result<Vec<Diagnostic>, Vec<Diagnostic>> {
        let source_sizes = self.sources.iter().copied().map(Source::size);
        match size::check_size(spec, source_sizes) {
            Some(error) if error.is_error() => Err(vec![error]),
            Some(warning) => Ok(vec![warning]),
            None => Ok(Vec::new()),
        }
    }

    /// The size of each file in the last source that gives its contents, by path.
    fn file_sizes(&self) -> HashMap<&str, u64> {
        let mut sizes = HashMap::new();
        for source in &self.sources {
            for file in source.file_sizes() {
                sizes.insert(file.path.as_ref(), file.bytes);
            }
        }
        sizes
    }

    /// Sets apart the errors about items that are set only by sources which another operator accepted.
    fn split_off_tolerated(&self, errors: Vec<ItemError>) -> (Vec<ItemError>, Vec<Diagnostic>) {
        let mut others = self.sources.clone();
        others.retain(|source| !source.is_accepted_elsewhere());
        if errors.is_empty() || others.len() == self.sources.len() {
            return (errors, Vec::new());
        }

        let provenance = Provenance::new(&others);
        let (tolerated, errors) = errors
            .into_iter()
            .partition(|error| provenance.setters(&error.item).is_empty());
        (errors, self.blame(tolerated, Severity::Error))
    }

    /// Fails if there are any `errors`, and traces each to the source that is to blame.
    fn fail_on(&self, errors: Vec<ItemError>) -> Result<(), Vec<Diagnostic>> {
        if errors.is_empty() {
            return Ok(());
        }
        Err(self.blame(errors, Severity::Error))
    }

    fn warnings_of(&self, problems: Vec<ItemError>) -> Vec<Diagnostic> {
        if problems.is_empty() {
            return Vec::new();
        }
        self.blame(problems, Severity::Warning)
    }

    fn blame(&self, problems: Vec<ItemError>, severity: Severity) -> Vec<Diagnostic> {
        let provenance = self.provenance();
        let mut diagnostics = Vec::new();
        for problem in problems {
            let mut diagnostic = provenance.blame(problem);
            diagnostic.severity = severity;
            diagnostics.push(diagnostic);
        }
        diagnostics
    }
}

/// A custom pool selects two roles, and so may select one NodeConfig twice.
fn remove_twins(sources: &mut Vec<&Source>) {
    let mut kept_node_configs: Vec<&Source> = Vec::new();
    sources.retain(|source| {
        if source.node_config().is_none() {
            return true;
        }
        let is_twin = kept_node_configs.iter().any(|kept| kept.is_twin_of(source));
        kept_node_configs.push(source);
        !is_twin
    });
}
