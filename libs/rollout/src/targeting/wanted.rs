//! Notes in the record what a pool's inputs ask for.

use crate::input::{Pool, RenderOutcome};
use crate::pool::PoolContext;
use crate::record::Record;

/// Sets the record's wanted config from what the pool's MachineConfigs render to.
pub(crate) fn note_wanted_config(context: &PoolContext, record: &mut Record) {
    match &context.pool.render_outcome {
        RenderOutcome::Rendered(rendered) => {
            if context.can_target(&rendered.config) {
                record.wanted = rendered.config.clone();
                record.rendered = Some(rendered.clone());
                record.manual_target = None;
            }
        }
        RenderOutcome::VersionGateClosed { matching, .. } => {
            if let Some(wanted) = wanted_under_closed_version_gate(record, matching.as_deref()) {
                record.wanted = wanted;
            }
        }
        RenderOutcome::Pending | RenderOutcome::Failed => {}
    }
}

/// Nothing can be rendered, so the pool can only be sent to a config that exists. `matching` is the
/// existing config that the MachineConfigs amount to. Returns `None` to keep the wanted config.
fn wanted_under_closed_version_gate(record: &Record, matching: Option<&str>) -> Option<String> {
    let last_rendered = &record.rendered.as_ref()?.config;

    // An administrator has changed the MachineConfigs back to those of an earlier config.
    if let Some(earlier) = matching
        && earlier != last_rendered
    {
        return Some(earlier.to_owned());
    }
    if let Some(manual_target) = &record.manual_target {
        return Some(manual_target.clone());
    }
    if matching.is_some() {
        return Some(last_rendered.clone());
    }
    if record.wanted == *last_rendered {
        return None;
    }

    // The MachineConfigs matched an earlier config, and no longer do. The pool returns to what it
    // wanted when it last settled.
    match &record.rollback {
        Some(rollback) => Some(rollback.from.clone()),
        None => Some(record.rollout.as_ref()?.target.clone()),
    }
}

/// Remembers the names of the MachineConfigs that were generated from ContainerRuntimeConfigs,
/// because those names decide their order.
pub(crate) fn note_runtime_configs(pool: &Pool, record: &mut Record) {
    let Some(present) = pool.runtime_configs else {
        return;
    };
    // A ContainerRuntimeConfig that is missing keeps its name until the pool has settled.
    if pool.settle.is_settled() {
        record.runtime_configs.clear();
    }
    record.runtime_configs.extend(present.clone());
}
