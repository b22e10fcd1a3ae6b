//! Makes a change on a copy of a cluster: first as kubectl would, and then as the controllers that
//! generate MachineConfigs would. What cannot be worked out is listed, and never guessed.
//!
//! | Module | Job |
//! |---|---|
//! | `request` | The objects to apply and to delete |
//! | `policies` | Applies or deletes the objects inside ACM policies |
//! | `reaction` | What the controllers make of the edited objects |
//! | `generators` | KubeletConfigs and ContainerRuntimeConfigs, under either operator |
//! | `node_configs` | NodeConfigs, with their ConfigMaps and Secrets |
//! | `openshift` | The kinds that only OpenShift acts on, and what it makes of generators |
//! | `unmodelled` | The kinds whose effect we cannot work out |
//! | `partial_dump` | The edits whose effect depends on what a dump lacks |

mod generators;
mod node_configs;
mod openshift;
mod partial_dump;
mod policies;
mod reaction;
mod request;
mod unmodelled;

use std::borrow::Cow;

use mco_manifests::{Kind, Manifests, Object, Problem};

pub(crate) use self::reaction::AbsentConfigMaps;
use self::reaction::Reaction;
pub(crate) use self::reaction::{Consequences, Effect};
pub(crate) use self::request::{Edit, Request};
pub(crate) use self::unmodelled::needs_live_copy;
use crate::snapshot::{GENERATOR_KINDS, Snapshot};

/// A cluster before and after a change.
pub(crate) struct Change<'a> {
    pub(crate) before: &'a Snapshot,
    pub(crate) after: Snapshot,
    /// The objects that were created, altered or deleted, in the order of those steps.
    pub(crate) edits: Vec<Edit>,
    pub(crate) consequences: Consequences,
}

impl<'a> Change<'a> {
    /// The problems with generators and with OpenShift's kinds go to `problems`.
    pub(crate) fn make(
        before: &'a Snapshot,
        request: &Request,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut change = Self {
            before,
            after: before.clone(),
            edits: Vec::new(),
            consequences: Consequences::default(),
        };
        change
            .consequences
            .not_previewed
            .extend_from_slice(&request.unread);

        for manifest in &request.deleted {
            change.delete(&in_namespace_of(before, manifest), problems);
        }
        for manifest in &request.applied {
            let earlier_manifest = request.earlier_manifests.counterpart(manifest);
            change.apply(
                &in_namespace_of(before, manifest),
                earlier_manifest,
                problems,
            );
        }
        for manifest in &request.in_policies {
            change.enforce(&in_namespace_of(before, manifest), problems);
        }

        let reaction = Reaction {
            before,
            after: &mut change.after,
            edits: &change.edits,
            applied: &request.applied,
            absent_config_maps: AbsentConfigMaps::Refuse,
            consequences: &mut change.consequences,
            problems,
        };
        reaction.run();
        change
    }

    /// The user's manifest of an object that the change creates, alters or deletes.
    pub(crate) fn edited(&self, kind: Kind, name: &str) -> Option<&Object> {
        let mut manifests = self.edits.iter().map(|edit| &edit.manifest);
        manifests.rfind(|manifest| manifest.kind == kind && manifest.name == name)
    }

    fn apply(&mut self, manifest: &Object, earlier: Option<&Object>, problems: &mut Vec<Problem>) {
        if self.after.apply(manifest, earlier, problems) {
            self.record(manifest);
        }
    }

    fn delete(&mut self, manifest: &Object, problems: &mut Vec<Problem>) {
        // A dump may lack an object and still show what was generated from it, so any deletion of
        // a kind that is not always in a dump counts.
        let is_always_dumped =
            matches!(manifest.kind, Kind::MachineConfig | Kind::MachineConfigPool);
        if self.after.delete(manifest, problems) || !is_always_dumped {
            self.record(manifest);
        }
    }

    fn record(&mut self, manifest: &Object) {
        self.edits.push(Edit {
            manifest: manifest.clone(),
            old: self.before.manifests.counterpart(manifest).cloned(),
            new: self.after.manifests.counterpart(manifest).cloned(),
        });
    }
}

/// A ConfigMap or a Secret that names no namespace is taken to be for the controller's. Any other
/// guess could hide a change.
fn in_namespace_of<'a>(cluster: &Snapshot, manifest: &'a Object) -> Cow<'a, Object> {
    let lacks_namespace = manifest.namespace().is_empty() && !manifest.name.is_empty();
    if !manifest.kind.holds_data() || !lacks_namespace || cluster.is_openshift() {
        return Cow::Borrowed(manifest);
    }
    let mut placed = manifest.clone();
    placed.value["metadata"]["namespace"] = cluster.namespace.as_str().into();
    Cow::Owned(placed)
}

/// Adds to a snapshot of files the MachineConfigs that a controller would generate from them.
pub(crate) fn generate_in_files(
    snapshot: &mut Snapshot,
    absent_config_maps: AbsentConfigMaps,
    problems: &mut Vec<Problem>,
) -> Consequences {
    let mut edits = Vec::new();
    let kinds = GENERATOR_KINDS.into_iter().chain([Kind::NodeConfig]);
    for kind in kinds.chain(Kind::OF_OPENSHIFT) {
        for object in snapshot.manifests.of(kind) {
            edits.push(Edit {
                manifest: object.clone(),
                old: None,
                new: Some(object.clone()),
            });
        }
    }

    let mut consequences = Consequences::default();
    if edits.is_empty() {
        return consequences;
    }
    let reaction = Reaction {
        before: &Snapshot::new(Manifests::default(), snapshot.origin, &Default::default()),
        after: snapshot,
        edits: &edits,
        applied: &[],
        absent_config_maps,
        consequences: &mut consequences,
        problems,
    };
    reaction.run();
    consequences
}
