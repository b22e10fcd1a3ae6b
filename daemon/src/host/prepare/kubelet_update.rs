//! The kubelet's part in an update.

use std::collections::BTreeSet;

use mco_crds::{Distribution, HostFacts};
use mco_render::HostConfig;
use mco_render::kubelet::KubeletDropins;
use mco_render::plan::Plan;

use crate::host::facts::Survey;
use crate::host::state::{Journal, PostAction, UpdateMode};
use crate::managed_paths::{DormantConfigs, KubeletLayout};
use crate::rootfs::Root;

/// Settings that no kubelet has tried may take effect only with a restart that is checked.
pub(super) fn treatment_of_dormant_configs(
    survey: &Survey,
    plan: &Plan,
    mode: UpdateMode,
) -> DormantConfigs {
    let would_be_tried = match survey.facts.running_kubelet() {
        Some(kubelet) => plan.restarts(&kubelet.unit),
        None => !plan.changes().is_empty(),
    };
    if survey.has_dormant_configs() && !would_be_tried && mode == UpdateMode::Normal {
        DormantConfigs::Leave
    } else {
        DormantConfigs::Wake
    }
}

/// The host's facts, with the kubelet as it will be after the update. The same update may be what
/// removes a flag from its unit.
pub(super) fn facts_after(
    root: &Root,
    survey: &Survey,
    layout: Option<&KubeletLayout>,
) -> HostFacts {
    let mut facts = survey.facts.clone();
    if let Some(layout) = layout {
        facts.kubelet = Some(layout.kubelet.facts(root));
    }
    facts
}

/// Whether the kubelet comes up with other settings than it has now.
pub(super) fn changes_settings(survey: &Survey, old: &HostConfig, new: &HostConfig) -> bool {
    survey.has_dormant_configs() || KubeletDropins::of(old) != KubeletDropins::of(new)
}

/// The paths of the drop-ins that `new` adds or changes.
pub(super) fn changed_dropins(old: &HostConfig, new: &HostConfig) -> BTreeSet<String> {
    let old_dropins = KubeletDropins::of(old);
    let new_dropins = KubeletDropins::of(new);
    let mut paths = BTreeSet::new();
    for (path, _) in new_dropins.files() {
        if !new_dropins.is_same_in(&old_dropins, path) {
            paths.insert(path.to_owned());
        }
    }
    paths
}

/// Adds to the journal of an update that changes the kubelet's settings.
pub(super) fn add_to_journal(
    journal: &mut Journal,
    survey: &Survey,
    layout: Option<&KubeletLayout>,
) {
    let reboots = journal.post_action == PostAction::Reboot;
    if reboots {
        journal.stale_checkpoints = survey.kubelet_checkpoints.clone();
    }

    let Some(KubeletLayout {
        kubelet,
        added_paths,
    }) = layout
    else {
        return;
    };
    let is_restarted = reboots || journal.post_action.restarts(&kubelet.unit);
    // The update is not to blame for a kubelet that was down, or for a file that it may not write.
    let was_running = journal.checks.must_run.contains(&kubelet.unit);
    let gets_all_its_files = added_paths.is_disjoint(&journal.spared_paths);
    // The kubelet of k3s is no process of its own, so its flags cannot be seen.
    let shows_its_flags = kubelet.distribution != Distribution::K3s;
    if is_restarted && was_running && gets_all_its_files && shows_its_flags {
        journal.checks.kubelet_config_dir = kubelet.config_dir().map(str::to_owned);
    }
}
