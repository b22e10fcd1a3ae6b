//! The result of a generator, with the checks and the names that depend on the pool.

use std::collections::BTreeMap;

use mco_crds::Selector;
use mco_crds::names::{MASTER, label};

use super::error::GeneratorError;
use super::kind::{GeneratorKind, config_number};
use super::output::GeneratorOutput;

/// ContainerRuntimeConfigs write the same paths, so the order of their MachineConfigs decides which
/// one wins. A name that ends in `-10` would sort before one that ends in `-2`.
const HIGHEST_RUNTIME_CONFIG_NUMBER: u32 = 9;

/// What [`generate`](super::generate) made of one KubeletConfig or ContainerRuntimeConfig. This is
/// not a MachineConfig: the caller builds one from it for each pool that the object selects.
///
/// The selector and the output fail separately, because the pools of an object with a faulty
/// setting must still be found. They keep their targets until the object is valid.
#[derive(Clone, Debug, PartialEq)]
pub struct GeneratedConfig {
    pub(super) kind: GeneratorKind,
    pub(super) pool_selector: Result<Selector, GeneratorError>,
    pub(super) output: Result<GeneratorOutput, GeneratorError>,
}

/// A pool that an object selects.
#[derive(Clone, Copy, Debug)]
pub struct SelectedPool<'a> {
    /// The name of the pool, which is also the role of the generated MachineConfig.
    pub name: &'a str,
    /// The pool's `spec.machineConfigSelector`, or `None` if that is invalid.
    pub machine_config_selector: Option<&'a Selector>,
    /// The name that the generated MachineConfig has, or is going to get, in this pool.
    pub config_name: &'a str,
}

impl GeneratedConfig {
    /// The kind of the object.
    pub fn kind(&self) -> GeneratorKind {
        self.kind
    }

    /// The object's `spec.machineConfigPoolSelector`, even if the rest of the spec is faulty.
    pub fn pool_selector(&self) -> Result<&Selector, &GeneratorError> {
        self.pool_selector.as_ref()
    }

    /// The output, before any check against pools. Use [`Self::output_for`] to decide whether to
    /// write a MachineConfig.
    pub fn output(&self) -> Result<&GeneratorOutput, &GeneratorError> {
        self.output.as_ref()
    }

    /// The output, if the object is valid and suits all the `pools` that it selects. Otherwise the
    /// first error, and then no pool may get the output.
    pub fn output_for(&self, pools: &[SelectedPool]) -> Result<&GeneratorOutput, GeneratorError> {
        let output = self.output_despite_faults(pools)?;
        if !output.faults.is_empty() {
            return Err(GeneratorError::InvalidSettings(output.faults.clone()));
        }
        Ok(output)
    }

    /// Like [`Self::output_for`], but the output may have [faults](GeneratorOutput::faults). Only a
    /// pool that has this very output already may then get it.
    pub fn output_despite_faults(
        &self,
        pools: &[SelectedPool],
    ) -> Result<&GeneratorOutput, GeneratorError> {
        if let Err(error) = &self.pool_selector {
            return Err(error.clone());
        }
        let output = self.output().map_err(Clone::clone)?;

        if pools.is_empty() {
            return Err(GeneratorError::NoPoolSelected { kind: self.kind });
        }
        for pool in pools {
            self.check_pool(pool, output)?;
        }
        Ok(output)
    }

    /// The name for a new MachineConfig from this object in `pool`.
    ///
    /// The name gets a number after those of all `taken` names. Names that belong to another pool
    /// or kind, or to a user, make no difference.
    ///
    /// Among ContainerRuntimeConfigs, the highest number wins the merge. Among KubeletConfigs the
    /// number decides nothing: each has its own drop-in, which is named after the object, and the
    /// kubelet reads those in the order of their names.
    pub fn next_config_name(
        &self,
        pool: &str,
        taken: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> String {
        let first_name = self.kind.first_config_name(pool);
        let mut highest = None;
        for name in taken {
            highest = highest.max(config_number(name.as_ref(), &first_name));
        }

        match highest {
            Some(number) => format!("{first_name}-{}", u64::from(number) + 1),
            None => first_name,
        }
    }

    /// The name for a MachineConfig that the object `object_name` does not have in `pool` yet.
    ///
    /// Among ContainerRuntimeConfigs, the config whose name sorts last wins the merge. So each gets
    /// back the name that is `remembered` for it; that map leads from the names of configs to those
    /// of objects. Any other config gets a name that sorts after all that are taken or remembered,
    /// which lets the newer object win.
    pub fn new_config_name(
        &self,
        object_name: &str,
        pool: &str,
        taken: &[&str],
        remembered: &BTreeMap<String, String>,
    ) -> String {
        for (config_name, remembered_object) in remembered {
            if self.kind == GeneratorKind::ContainerRuntimeConfig
                && remembered_object == object_name
                && !taken.contains(&config_name.as_str())
            {
                return config_name.clone();
            }
        }
        let remembered_names = remembered.keys().map(String::as_str);
        self.next_config_name(pool, taken.iter().copied().chain(remembered_names))
    }

    fn check_pool(
        &self,
        pool: &SelectedPool,
        output: &GeneratorOutput,
    ) -> Result<(), GeneratorError> {
        if let Some(selector) = pool.machine_config_selector
            && !selects_role(selector, pool.name)
        {
            let pool = pool.name.into();
            return Err(GeneratorError::RoleNotSelected { pool });
        }

        if output.disables_static_pods && pool.name == MASTER {
            return Err(GeneratorError::StaticPodsDisabledOnControlPlane);
        }

        if self.kind == GeneratorKind::ContainerRuntimeConfig
            && let Some(number) =
                config_number(pool.config_name, &self.kind.first_config_name(pool.name))
            && number > HIGHEST_RUNTIME_CONFIG_NUMBER
        {
            let pool = pool.name.into();
            return Err(GeneratorError::TooManyRuntimeConfigs { pool });
        }
        Ok(())
    }
}

/// Whether `selector` matches a MachineConfig whose only label is this role.
fn selects_role(selector: &Selector, role: &str) -> bool {
    selector.matches(|key| if key == label::ROLE { Some(role) } else { None })
}
