//! Merges the specs of a pool's sources into the spec of its rendered config.
//!
//! The Ignition configs follow Ignition's own rules, which are in [`crate::ignition`]. Each other
//! field of the spec has its rule here.

use crate::ignition::{self, Config, OUTPUT_VERSION};
use crate::node_config::merge::{add_kernel_arguments, merge_carriers};
use crate::settings::Settings;
use crate::source::Source;
use crate::spec::{DEFAULT_KERNEL, Spec};

/// Merges sources that are free of errors. Later ones win.
pub(crate) fn merge_sources(sources: &[&Source], settings: &Settings) -> Spec {
    let mut merged = Spec {
        config: merge_ignition(sources),
        kernel_type: DEFAULT_KERNEL.into(),
        os_image: settings.os_image.clone(),
        extensions_image: settings.extensions_image.clone(),
        ..Spec::default()
    };

    for source in sources {
        let spec = source.spec();
        if source.carrier().is_some() {
            add_kernel_arguments(&mut merged.kernel_arguments, &spec.kernel_arguments);
        } else {
            merged.kernel_arguments.append(&spec.kernel_arguments);
        }
        merged.extensions.append(&spec.extensions);
        merged.fips |= spec.fips;

        // A later `default` does not undo an earlier choice of kernel.
        if let Some(kernel_type) = spec.non_default_kernel() {
            merged.kernel_type = kernel_type.into();
        }
        if let Some(image) = source.os_image_override() {
            merged.os_image = image.into();
        }
        if let Some(image) = source.extensions_image_override() {
            merged.extensions_image = image.into();
        }
    }
    merged
}

fn merge_ignition(sources: &[&Source]) -> Config {
    let configs: Vec<&Config> = sources.iter().map(|source| &source.spec().config).collect();
    let mut merged = ignition::merge(&configs);
    merged.ignition.version = Some(OUTPUT_VERSION.into());
    merge_carriers(&mut merged, sources);

    // In a rendered config, `overwrite` defaults to true. Ignition's own default is false, which
    // would fail a first boot if the OS image has something at the file's path.
    for file in merged.storage.files.iter_mut() {
        file.common.overwrite.get_or_insert(true);
    }
    merged
}
