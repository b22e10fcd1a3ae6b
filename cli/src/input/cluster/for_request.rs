//! Reads all that the effect of a request depends on.

use anyhow::bail;
use kube::api::GetParams;
use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use serde_json::Value;

use super::connection::Connection;
use super::read::{Scope, api_path};
use crate::change::{Request, needs_live_copy};
use crate::snapshot::{GENERATOR_KINDS, GeneratorList, Snapshot};

/// The cluster's copy of an object.
pub(super) enum LiveCopy {
    Found(Object),
    Absent,
    /// The account may not get it.
    Denied,
}

impl Connection {
    pub(crate) fn read_for(
        &self,
        request: &Request,
        scope: Scope,
        problems: &mut Vec<Problem>,
    ) -> anyhow::Result<Snapshot> {
        let mut snapshot = self.read_all_but_nodes(scope, problems)?;

        let mut kinds = GENERATOR_KINDS.to_vec();
        if snapshot.is_openshift() {
            kinds.extend(Kind::OF_OPENSHIFT);
        }
        for kind in kinds {
            if self.read_if_allowed(kind, &mut snapshot.manifests)? {
                continue;
            }
            if GENERATOR_KINDS.contains(&kind) {
                snapshot.generator_list = GeneratorList::Denied;
            }
            if request.objects().any(|object| object.kind == kind) {
                let problem = format!("this account may not list {}", kind.resource().plural);
                let remedy = "ask for that right; until then, each one in the files counts as new";
                problems.push(Problem::new(Severity::Warning, &problem, remedy));
            }
        }

        if !snapshot.is_openshift() {
            self.read_node_configs(request, &mut snapshot, problems)?;
        }

        self.read_nodes_for(request, scope, &mut snapshot)?;
        for manifest in request.objects() {
            if needs_live_copy(manifest, &snapshot)
                && let LiveCopy::Found(live) = self.get(manifest)?
            {
                snapshot.manifests.put(live);
            }
        }
        Ok(snapshot)
    }

    pub(super) fn get(&self, manifest: &Object) -> anyhow::Result<LiveCopy> {
        let resource = manifest.kind.resource();
        let api_version = manifest.value["apiVersion"]
            .as_str()
            .unwrap_or(resource.api_version);
        let mut names = vec![manifest.name.as_str()];
        names.extend(api_version.splitn(2, '/'));

        let mut path = api_path(api_version);
        if resource.is_namespaced {
            names.push(manifest.namespace());
            path += &format!("/namespaces/{}", manifest.namespace());
        }
        if !names.into_iter().all(is_path_segment) {
            return Ok(LiveCopy::Absent);
        }

        let request = kube::core::Request::new(format!("{path}/{}", resource.plural));
        let request = request.get(&manifest.name, &GetParams::default())?;
        let timeout = self.read_timeout();
        match self.run_with_timeout(timeout, self.client.request::<Value>(request)) {
            Ok(Ok(value)) => Ok(LiveCopy::Found(Object::new(manifest.kind, value))),
            Ok(Err(kube::Error::Api(status))) if status.code == 403 => Ok(LiveCopy::Denied),
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => Ok(LiveCopy::Absent),
            Ok(Err(error)) => bail!("cannot get {}: {error}; try again", manifest.label()),
            Err(_) => bail!(
                "{} did not answer in {timeout:.0?}; try again",
                self.address
            ),
        }
    }
}

/// Whether a text from a manifest is a name, and so cannot lead a request elsewhere.
fn is_path_segment(text: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.');
    text.starts_with(|letter: char| letter.is_ascii_alphanumeric()) && text.chars().all(is_allowed)
}
