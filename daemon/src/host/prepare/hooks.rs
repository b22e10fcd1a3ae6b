//! Chooses the hooks that can run before an update's drain.

use mco_render::node_config::{Hook, Hooks};

use super::ConfigChange;
use crate::programs;
use crate::rootfs::{Root, path};

/// The hooks of the new config, without any `beforeDrain` hook that cannot run yet.
pub(super) fn choose(root: &Root, change: &ConfigChange, warnings: &mut Vec<String>) -> Hooks {
    let mut hooks = change.new.node_items().hooks.clone();
    // A new node asks for a drain like any other, but it has no pods to lose.
    if change.request.turn.as_new {
        hooks.before_drain.clear();
    }
    hooks.before_drain.retain(|hook| {
        let is_early = awaits_its_program(root, change, hook);
        if is_early {
            warnings.push(format!(
                "beforeDrain hook {} runs from the next turn on, because the host does not have its \
                 program yet",
                hook.name
            ));
        }
        !is_early
    });
    hooks
}

/// Whether the host lacks the hook's program, and this very update may bring it.
fn awaits_its_program(root: &Root, change: &ConfigChange, hook: &Hook) -> bool {
    let Some(program) = hook.command.first() else {
        return false;
    };
    let is_on_host = if program.contains('/') {
        root.exists(program)
    } else {
        programs::is_installed(root, program)
    };
    if is_on_host {
        return false;
    }

    let mut written = change.new.entries().keys();
    let is_written = written.any(|path| path == program || path::file_name(path) == program);
    is_written || change.changes_packages()
}
