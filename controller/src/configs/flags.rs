//! The flags that say how configs are generated. `start` and `bootstrap` share them.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use mco_render::generators::GeneratorSettings;

use super::generated::Templates;

#[derive(Args)]
pub(crate) struct GeneratedConfigArgs {
    /// Templates for the base configs: DIR/{common,master,worker}/{files,units}/...
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,

    /// The directory on each node to write KubeletConfigs to; it must be the kubelet's --config-dir
    #[arg(
        long,
        value_name = "DIR",
        default_value = GeneratorSettings::DEFAULT_KUBELET_CONFIG_DIR
    )]
    kubelet_config_dir: GeneratorSettings,
}

impl GeneratedConfigArgs {
    pub(crate) fn load(&self) -> anyhow::Result<GeneratedConfigFlags> {
        Ok(GeneratedConfigFlags {
            templates: Arc::new(Templates::load(self.templates.as_deref())?),
            generator_settings: self.kubelet_config_dir.clone(),
        })
    }
}

/// What the command line says about generated configs, with the templates read.
#[derive(Clone, Default)]
pub(crate) struct GeneratedConfigFlags {
    pub(crate) templates: Arc<Templates>,
    pub(crate) generator_settings: GeneratorSettings,
}
