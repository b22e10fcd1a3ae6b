//! Reviews the host's current config, to find the settings that have never taken effect.
//!
//! The host may have changed since the config was applied, or an earlier version of the daemon may
//! have laid it out less well. That is not drift, because the host still has all that was written.
//! It is reported, and a later update puts it right.

use mco_common::listing;
use mco_render::plan::{DisruptionPolicy, Plan, check_on_host};

use crate::host::handle::Host;
use crate::managed_paths::{Additions, Awakening, lay_out};

impl Host {
    /// Returns the warnings about the current config. No managed path changes.
    pub(crate) fn review(&self) -> anyhow::Result<Vec<String>> {
        let state = self.lock_state()?;
        let current = &state.current;
        let config = self.read_stored_spec(current)?;
        let survey = self.survey(current, &config)?;
        let layout = lay_out(
            &self.content_store(),
            &current.paths,
            &config,
            &config,
            &Additions {
                facts: &survey.facts,
                os_files: &[],
                new_users: &[],
            },
            &Awakening::unchanged(survey.has_dormant_configs()),
        )?;

        let mut outdated = Vec::new();
        for (path, managed) in &layout.paths {
            let was_laid_out_alike = current
                .paths
                .get(path)
                .is_some_and(|installed| installed.desired == managed.desired);
            if !was_laid_out_alike && !self.root.is_up_to_date(path, managed.desired.as_ref())? {
                outdated.push(format!("{path:?}"));
            }
        }

        let mut warnings = layout.warnings;
        let no_change = Plan::new(&config, &config, &DisruptionPolicy::default());
        warnings.extend(check_on_host(&config, &config, &no_change, &survey.facts).warnings);
        if let Some(kubelet) = &survey.facts.kubelet
            && kubelet.dormant
            && kubelet.obstacle.is_none()
        {
            warnings.push(format!(
                "the kubelet does not read the KubeletConfigs of {} yet; this node's next update \
                 makes it do so",
                current.name
            ));
        }
        if !outdated.is_empty() {
            warnings.push(format!(
                "a part of {} is not in effect until this node's next update, which changes {}",
                current.name,
                listing(outdated.iter(), outdated.len(), ", ")
            ));
        }
        Ok(warnings)
    }
}
