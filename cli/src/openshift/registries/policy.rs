//! Builds `policy.json`, which says from which registries images may be run.

use serde_json::{Map, Value, json};

use super::inputs::RegistryInputs;
use super::scope::is_inside;

pub(crate) const POLICY_JSON: &str = "/etc/containers/policy.json";

impl RegistryInputs {
    /// The blocked scopes that take effect. OpenShift skips one that would cut the cluster off from
    /// its own images.
    pub(super) fn blocked_scopes(&self, release_repository: &str) -> Vec<&str> {
        let mut scopes: Vec<_> = self.lists.blocked.iter().map(String::as_str).collect();
        if !self.has_unblocked_mirror_of(release_repository) {
            scopes.retain(|scope| !is_inside(release_repository, scope));
        }
        scopes
    }

    fn has_unblocked_mirror_of(&self, repository: &str) -> bool {
        for list in &self.digest_mirrors {
            if !is_inside(repository, &list.source) {
                continue;
            }
            let extra_path = repository.strip_prefix(&list.source).unwrap_or_default();
            for mirror in &list.mirrors {
                let mirrored = format!("{mirror}{extra_path}");
                if !self
                    .lists
                    .blocked
                    .iter()
                    .any(|scope| is_inside(&mirrored, scope))
                {
                    return true;
                }
            }
        }
        false
    }

    /// The file that these inputs give, or `None` if they leave it alone.
    pub(crate) fn policy_json(&self, release_repository: &str) -> Option<Value> {
        let accept = json!([{"type": "insecureAcceptAnything"}]);
        let reject = json!([{"type": "reject"}]);

        let mut by_scope = Map::new();
        let mut default = &reject;
        for scope in &self.lists.allowed {
            by_scope.insert(scope.clone(), accept.clone());
        }
        for scope in self.blocked_scopes(release_repository) {
            if scope != release_repository {
                by_scope.insert(scope.to_owned(), reject.clone());
                default = &accept;
            }
            // The release's images come from a mirror, but keep their names.
            if is_inside(release_repository, scope) {
                by_scope.insert(release_repository.to_owned(), accept.clone());
            }
        }
        if by_scope.is_empty() {
            return None;
        }

        // The transport `atomic` knows no repository that is nested any deeper.
        let mut for_atomic = by_scope.clone();
        for_atomic.retain(|scope, _| scope.matches('/').count() < 3);
        Some(json!({
            "default": default,
            "transports": {"atomic": for_atomic, "docker": by_scope, "docker-daemon": {"": accept}},
        }))
    }
}
