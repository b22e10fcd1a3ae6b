//! Renders a pool of a snapshot as the controller would.

use mco_crds::{ControllerConfigSpec, names};
use mco_manifests::Problem;
use mco_render::node_config::warn_of_open_pool;
use mco_render::{Diagnostic, Inputs, Item, Provenance, Rendered, Settings, Source, Target};
use serde::Deserialize;

use super::objects::{Origin, Snapshot};
use super::operator::Operator;
use super::pool::Pool;

impl Snapshot {
    /// The sources that a pool selects, or the error in its selector.
    pub(crate) fn inputs<'a>(&'a self, pool: &'a Pool) -> Result<Inputs<'a>, &'a Diagnostic> {
        let selector = pool.spec.configs.as_ref()?;
        Ok(Inputs::select(selector, self.sources()))
    }

    /// The sources that a pool selects, in merge order. An invalid selector selects none.
    pub(crate) fn sources_of<'a>(&'a self, pool: &'a Pool) -> Vec<&'a Source> {
        match self.inputs(pool) {
            Ok(inputs) => inputs.sources().to_vec(),
            Err(_) => Vec::new(),
        }
    }

    /// Which of a pool's sources set which item.
    pub(crate) fn provenance(&self, pool: &Pool) -> Provenance {
        match self.inputs(pool) {
            Ok(inputs) => inputs.provenance(),
            Err(_) => Provenance::default(),
        }
    }

    /// Renders a pool, or returns `None` if there are errors.
    ///
    /// The errors go to `problems`, and so do the warnings about the merged config. Warnings about
    /// a single source do not; [`Self::problems_of`] has those.
    pub(crate) fn render(&self, pool: &Pool, problems: &mut Vec<Problem>) -> Option<Rendered> {
        self.render_with_images(pool, self.images(pool.name()), problems)
    }

    /// Like [`Self::render`], with OS images that may come from another snapshot.
    pub(crate) fn render_with_images(
        &self,
        pool: &Pool,
        images: Settings,
        problems: &mut Vec<Problem>,
    ) -> Option<Rendered> {
        let configuration = self.machine_configuration(problems);
        let mut settings = images.allowing(&configuration.irreconcilable_validation_overrides);
        // mco-rs cannot install nodes. OpenShift can, and files alone may be meant for either.
        settings.nodes_are_installed = self.operator == Operator::McoRs;
        settings.sources_are_partial = self.origin == Origin::PartOfRepository;
        for config in self.load_record(pool).record.configs_in_use() {
            settings.known_configs.push(config.to_owned());
        }
        let target = self.stored_target(pool);

        let mut result = match self.inputs(pool) {
            Ok(inputs) => inputs.render(pool.name(), &settings, target.as_ref()),
            Err(selector_error) => Err(vec![selector_error.clone()]),
        };

        if let Ok(rendered) = &mut result
            && rendered.host.node_items().secrets().next().is_some()
            && let Ok(node_selector) = &pool.spec.nodes
        {
            let warning = warn_of_open_pool(pool.name(), node_selector);
            rendered.warnings.extend(warning);
        }

        let diagnostics = match &result {
            Ok(rendered) => &rendered.warnings,
            Err(errors) => errors,
        };
        for diagnostic in diagnostics {
            problems.push(self.manifests.problem(diagnostic, pool.object));
        }
        result.ok()
    }

    /// The rendered config that the pool has now, which a new render is checked against.
    fn stored_target(&self, pool: &Pool) -> Option<Target> {
        let host_config = self.host_config(pool.target())?;
        Some(Target::new(pool.target(), &host_config))
    }

    /// Render settings that hold only the cluster's OS image and extensions image, as the pool of
    /// this name would get them.
    pub(crate) fn images(&self, pool_name: &str) -> Settings {
        let mut images = Settings::default();
        if let Some(config) = self.controller_config()
            && let Ok(spec) = ControllerConfigSpec::deserialize(config.spec())
        {
            images = Settings::from(&spec);
            if !self.is_openshift() {
                return images;
            }
        }

        // OpenShift may take the images from elsewhere, and a dump may lack the ControllerConfig.
        // In both cases an existing target shows them. A new pool has none, so it uses `worker`'s.
        for name in [pool_name, names::WORKER] {
            if let Some(pool) = self.find_pool(name)
                && let Some(target) = self.host_config(pool.target())
            {
                let target_images = Settings::with_images_of(&target);
                copy_cluster_images(target_images, &self.provenance(&pool), &mut images);
                break;
            }
        }
        images
    }
}

/// Copies those of a target's images that no MachineConfig sets, and that are thus the cluster's.
fn copy_cluster_images(target_images: Settings, provenance: &Provenance, images: &mut Settings) {
    if provenance.setters(&Item::OsImage).is_empty() {
        images.os_image = target_images.os_image;
    }
    if provenance.setters(&Item::ExtensionsImage).is_empty() {
        images.extensions_image = target_images.extensions_image;
    }
}
