//! Translates the commands that a node runs: the entries of `checks` and of `hooks`.

use mco_crds::diagnostic::FieldPath;
use mco_crds::{NodeCheck, NodeHook, NodeHooks};

use super::Translation;
use crate::node_config::items::{Check, Hook, Hooks};
use crate::node_config::locate::hook_field;

const DEFAULT_CHECK_TIMEOUT_SECONDS: u64 = 10;
const DEFAULT_HOOK_TIMEOUT_SECONDS: u64 = 60;

impl Translation<'_> {
    pub(super) fn add_check(&mut self, check: &NodeCheck, field: &FieldPath) {
        let timeout = self.timeout_seconds(check.timeout.as_deref(), field);
        let item = Check {
            command: check.command.clone(),
            timeout_seconds: timeout.unwrap_or(DEFAULT_CHECK_TIMEOUT_SECONDS),
        };
        self.items.checks.insert(check.name.clone(), item);
    }

    pub(super) fn add_hooks(&mut self, hooks: &NodeHooks) {
        self.items.hooks = Hooks {
            before_drain: self.hook_list(Hooks::BEFORE_DRAIN, &hooks.before_drain),
            before_reboot: self.hook_list(Hooks::BEFORE_REBOOT, &hooks.before_reboot),
            after_update: self.hook_list(Hooks::AFTER_UPDATE, &hooks.after_update),
        };
    }

    fn hook_list(&mut self, list: &'static str, hooks: &[NodeHook]) -> Vec<Hook> {
        let mut items = Vec::new();
        for (index, hook) in hooks.iter().enumerate() {
            let field = hook_field(list, index, &hook.name);
            let timeout = self.timeout_seconds(hook.timeout.as_deref(), &field);
            items.push(Hook {
                name: hook.name.clone(),
                command: hook.command.clone(),
                timeout_seconds: timeout.unwrap_or(DEFAULT_HOOK_TIMEOUT_SECONDS),
            });
        }
        items
    }

    /// The `timeout` of an entry in whole seconds, unless it is absent or has an error.
    fn timeout_seconds(&mut self, timeout: Option<&str>, entry: &FieldPath) -> Option<u64> {
        match mco_crds::duration::parse(timeout?) {
            Ok(timeout) => Some(timeout.as_secs_f64().ceil() as u64),
            Err(remedy) => {
                let problem = "it is not a length of time";
                self.report
                    .error(&entry.key("timeout"), problem, remedy.to_string());
                None
            }
        }
    }
}
