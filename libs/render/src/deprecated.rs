//! Method names that a released version made public, kept so that their callers still compile.

use mco_crds::ValidationOverrides;

use crate::host::HostConfig;
use crate::reconcilable::FipsMode;
use crate::settings::Settings;
use crate::source::Source;

impl HostConfig {
    /// The texts of [`Self::irreconcilable_changes`].
    #[deprecated(note = "use `irreconcilable_changes`")]
    pub fn obstacles(
        &self,
        old: &Self,
        overrides: &ValidationOverrides,
        runs_fips: bool,
    ) -> Vec<String> {
        let fips_mode = if runs_fips {
            FipsMode::Enabled
        } else {
            FipsMode::Disabled
        };
        let errors = self.irreconcilable_changes(old, overrides, fips_mode);
        errors.iter().map(ToString::to_string).collect()
    }
}

impl Settings {
    /// The same as [`Self::with_images_of`].
    #[deprecated(note = "use `with_images_of`")]
    pub fn of(host: &HostConfig) -> Self {
        Self::with_images_of(host)
    }
}

impl Source {
    /// The same as [`Self::with_version_mismatch`].
    #[deprecated(note = "use `with_version_mismatch`")]
    pub fn refused_by(&self, controller_version: &str) -> Option<Self> {
        self.with_version_mismatch(controller_version)
    }
}
