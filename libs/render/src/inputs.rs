//! Selects a pool's sources and renders them.

use mco_crds::{ControllerConfigSpec, MachineConfigSpec, Selector, ValidationOverrides};
use serde_json::{Value, json};

use crate::ignition::{OUTPUT_VERSION, merge::merge};
use crate::tree::{At, list, text};
use crate::{
    Diagnostic, HostConfig, Provenance, Rendered, Severity, Source, Target, check, reconcilable,
};
use mco_crds::diagnostic::abridged;

/// etcd takes requests of up to 1.5 MiB, and the object's metadata needs some of that.
const SIZE_LIMIT: usize = (1536 - 16) << 10;

/// The cluster-wide inputs of a render.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The OS image, unless a user's MachineConfig names one. Empty leaves the OS alone.
    pub os_image: String,
    /// The image of the extensions, likewise.
    pub extensions_image: String,
    /// The first-boot sections that may change.
    pub overrides: ValidationOverrides,
}

impl Settings {
    /// Sets which first-boot sections may change.
    pub fn allowing(self, overrides: &ValidationOverrides) -> Self {
        Self {
            overrides: overrides.clone(),
            ..self
        }
    }

    /// The settings under which a config has the images of `host`, if none of its sources names any.
    pub fn of(host: &HostConfig) -> Self {
        Self {
            os_image: host.os_image.clone(),
            extensions_image: host.extensions_image.clone(),
            ..Self::default()
        }
    }
}

impl From<&ControllerConfigSpec> for Settings {
    fn from(spec: &ControllerConfigSpec) -> Self {
        Self {
            os_image: spec.base_os_container_image.clone(),
            extensions_image: spec.base_os_extensions_container_image.clone(),
            ..Self::default()
        }
    }
}

/// The sources that one pool selects, in merge order.
#[derive(Clone, Debug)]
pub struct Inputs<'a> {
    selector: &'a Selector,
    sources: Vec<&'a Source>,
}

impl<'a> Inputs<'a> {
    /// Picks from `all`, whose order makes no difference.
    pub fn select(selector: &'a Selector, all: impl IntoIterator<Item = &'a Source>) -> Self {
        let mut sources: Vec<_> = all
            .into_iter()
            .filter(|source| selector.matches(|key| source.label(key)))
            .collect();
        sources.sort_by_cached_key(|source| source.merge_position());
        Self { selector, sources }
    }

    /// The selected sources; later ones win.
    pub fn sources(&self) -> &[&'a Source] {
        &self.sources
    }

    /// Which source sets what.
    pub fn provenance(&self) -> Provenance {
        Provenance::of(&self.sources)
    }

    /// Renders the pool's config, or returns every error.
    ///
    /// With the pool's `current` target, a change that running nodes cannot make is an error too, and a result
    /// that means the same as the target keeps its name.
    pub fn render(
        &self,
        pool: &str,
        settings: &Settings,
        current: Option<&Target>,
    ) -> Result<Rendered, Vec<Diagnostic>> {
        self.check_sources()?;
        let spec = self.merge(settings);
        let document = json!(spec);
        let (too_large, warnings) = self
            .check_size(&document)
            .into_iter()
            .partition::<Vec<_>, _>(Diagnostic::is_error);
        if !too_large.is_empty() {
            return Err(too_large);
        }
        let sizes = self
            .sources
            .iter()
            .flat_map(|source| source.sizes())
            .collect();
        self.refuse(check::merged::check(&At::spec(&document), &sizes))?;

        let host = HostConfig::of_checked(&document);
        let digest = host.digest();
        let current = current.filter(|target| target.is_for(pool));
        let name = match current {
            Some(target) if target.digest() == digest => target.name().to_owned(),
            _ => digest.name_for(pool),
        };
        // A target with the result's name but another meaning was tampered with, and is no baseline.
        if let Some(target) = current.filter(|target| target.name() != name) {
            self.refuse(reconcilable::check(
                target.baseline(),
                &host,
                &settings.overrides,
            ))?;
        }
        let os_image_overridden = spec.os_image_url != settings.os_image;
        Ok(Rendered {
            name,
            spec,
            host,
            digest,
            warnings,
            os_image_overridden,
        })
    }

    fn check_sources(&self) -> Result<(), Vec<Diagnostic>> {
        let errors: Vec<_> = match self.sources.as_slice() {
            [] if self.selector.is_empty() => {
                let problem =
                    "spec.machineConfigSelector is empty, and so matches no MachineConfig".into();
                vec![Diagnostic::of_pool(
                    Severity::Error,
                    problem,
                    "select the role worker and the pool's own",
                )]
            }
            [] => {
                let problem = format!(
                    "no MachineConfigs found matching selector {}",
                    abridged(&self.selector.to_string())
                );
                vec![Diagnostic::of_pool(
                    Severity::Error,
                    problem,
                    "label one to match, or mend spec.machineConfigSelector",
                )]
            }
            sources => sources
                .iter()
                .flat_map(|source| source.diagnostics())
                .filter(|d| d.is_error())
                .cloned()
                .collect(),
        };
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors)
        }
    }

    fn refuse(&self, findings: Vec<crate::provenance::Finding>) -> Result<(), Vec<Diagnostic>> {
        if findings.is_empty() {
            return Ok(());
        }
        let provenance = self.provenance();
        Err(findings
            .into_iter()
            .map(|finding| provenance.blame(finding))
            .collect())
    }

    fn merge(&self, settings: &Settings) -> MachineConfigSpec {
        let specs = || self.sources.iter().map(|source| source.spec());
        let joined = |key| {
            specs()
                .flat_map(|spec| list(&spec[key]))
                .map(|item| text(item).to_owned())
                .collect()
        };
        let image = |key, default: &str| {
            let users = self
                .sources
                .iter()
                .filter(|source| source.generated_by().is_none());
            users
                .map(|source| text(&source.spec()[key]))
                .rfind(|image| !image.is_empty())
                .unwrap_or(default)
                .to_owned()
        };
        let kernel = specs()
            .map(|spec| text(&spec["kernelType"]))
            .rfind(|kernel| !matches!(*kernel, "" | "default"));

        let empty = json!({"ignition": {"version": OUTPUT_VERSION}});
        let mut config = merge(
            &[&empty]
                .into_iter()
                .chain(specs().map(|spec| &spec["config"]))
                .collect::<Vec<_>>(),
        );
        let files = config
            .pointer_mut("/storage/files")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for file in files.filter_map(Value::as_object_mut) {
            file.entry("overwrite").or_insert(true.into());
        }

        let mut spec = MachineConfigSpec::default();
        spec.config = Some(config);
        spec.kernel_arguments = joined("kernelArguments");
        spec.kernel_type = kernel.unwrap_or("default").into();
        spec.extensions = joined("extensions");
        spec.fips = specs().any(|spec| spec["fips"] == true);
        spec.os_image_url = image("osImageURL", &settings.os_image);
        spec.base_os_extensions_container_image =
            image("baseOSExtensionsContainerImage", &settings.extensions_image);
        spec
    }

    fn check_size(&self, document: &Value) -> Option<Diagnostic> {
        let (severity, relation) = match stored_size(document) {
            size if size > SIZE_LIMIT => (
                Severity::Error,
                format!("{} KiB, over", size.div_ceil(1024)),
            ),
            size if size >= SIZE_LIMIT / 5 * 4 => (
                Severity::Warning,
                format!("{} KiB, near", size.div_ceil(1024)),
            ),
            _ => return None,
        };
        let mut sizes: Vec<_> = self
            .sources
            .iter()
            .map(|source| (stored_size(source.spec()), source.name()))
            .collect();
        sizes.sort_by_key(|(size, _)| std::cmp::Reverse(*size));
        let largest: Vec<_> = sizes
            .iter()
            .take(3)
            .map(|(size, name)| format!("{} ({} KiB)", abridged(name), size.div_ceil(1024)))
            .collect();
        Some(Diagnostic::of_pool(
            severity,
            format!(
                "the rendered config is {relation} the limit of {} KiB",
                SIZE_LIMIT / 1024
            ),
            format!(
                "compress or remove files in the largest MachineConfigs: {}",
                largest.join(", ")
            ),
        ))
    }
}

/// The size of `value` as the API server stores it, where each `<`, `>` and `&` takes six bytes.
fn stored_size(value: &Value) -> usize {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len()
                + 5 * bytes
                    .iter()
                    .filter(|byte| matches!(byte, b'<' | b'>' | b'&'))
                    .count();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(usize::MAX, |()| counter.0)
}
