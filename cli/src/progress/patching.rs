//! Describes how and when a pool is patched.

use jiff::Timestamp;
use mco_crds::Updates;
use mco_crds::parsed::{PatchSettings, ValidatedRolloutPolicy};
use mco_rollout::PatchSchedule;
use serde::Serialize;

use crate::snapshot::NextPatchRound;

/// A pool's patching as `status` shows it. This is also its JSON form.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PatchingView {
    updates: Updates,
    every_seconds: i64,
    /// When the latest round began.
    last_round: Option<Timestamp>,
    /// When the next round is due, which may be in the past.
    next_due: Timestamp,
    /// All of the above in one sentence.
    #[serde(skip)]
    pub(crate) text: String,
    #[serde(skip)]
    pub(crate) next_round: NextPatchRound,
}

impl PatchingView {
    /// Returns `None` unless the policy has `patching`.
    pub(super) fn new(
        policy: &ValidatedRolloutPolicy,
        schedule: PatchSchedule,
        next_round: NextPatchRound,
    ) -> Option<Self> {
        let settings = policy.patching.as_ref()?;
        let format_time = |time| policy.schedule.format_time(time);

        let mut parts = vec![format!("Patching: {}", describe_patching(settings))];
        if let Some(began) = schedule.began {
            parts.push(format!("the last round began {}", format_time(began)));
        }
        parts.push(match next_round {
            NextPatchRound::NotDue => format!("the next is due {}", format_time(schedule.next_due)),
            NextPatchRound::Waiting | NextPatchRound::Beginning => "a round is due".to_owned(),
        });

        Some(Self {
            updates: settings.scope.updates,
            every_seconds: settings.every.as_secs(),
            last_round: schedule.began,
            next_due: schedule.next_due,
            text: parts.join("; "),
            next_round,
        })
    }
}

/// A phrase such as `security updates every 168h`.
pub(crate) fn describe_patching(settings: &PatchSettings) -> String {
    let updates = match settings.scope.updates {
        Updates::Security => "security updates",
        Updates::All => "all updates",
        _ => "updates",
    };
    format!("{updates} every {:#}", settings.every)
}
