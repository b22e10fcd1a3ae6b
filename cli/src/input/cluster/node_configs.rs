//! Reads the NodeConfigs, and only those ConfigMaps and Secrets that their effect depends on.

use std::collections::BTreeSet;

use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::Severity;
use serde_json::json;

use super::connection::Connection;
use super::denied::ListDenied;
use super::for_request::LiveCopy;
use crate::change::Request;
use crate::snapshot::{DataName, NodeConfigList, Reference, Snapshot, kept_copy_of, references_of};

impl Connection {
    pub(super) fn read_node_configs(
        &self,
        request: &Request,
        snapshot: &mut Snapshot,
        problems: &mut Vec<Problem>,
    ) -> anyhow::Result<()> {
        snapshot.node_config_list = self.list_node_configs(&mut snapshot.manifests)?;
        // Without a change, nothing is generated again, so no value is needed.
        if request.objects().next().is_none() {
            return Ok(());
        }

        let has_node_config = request
            .objects()
            .any(|object| object.kind == Kind::NodeConfig);
        let is_concerned = has_node_config || !snapshot.unread_node_configs().is_empty();
        if snapshot.node_config_list == NodeConfigList::Denied && is_concerned {
            let problem = "this account may not list nodeconfigs";
            let remedy = "ask for that right; until then, each one in the files counts as new, \
                          and the others as valid";
            problems.push(Problem::new(Severity::Warning, problem, remedy));
        }

        self.read_data(data_to_read(request, snapshot), snapshot)
    }

    pub(crate) fn list_node_configs(
        &self,
        manifests: &mut Manifests,
    ) -> anyhow::Result<NodeConfigList> {
        let Err(error) = self.read_kind(Kind::NodeConfig, manifests) else {
            return Ok(NodeConfigList::Read);
        };
        match error.downcast_ref::<ListDenied>() {
            Some(ListDenied::NotFound) => Ok(NodeConfigList::NotInstalled),
            Some(ListDenied::Forbidden) => Ok(NodeConfigList::Denied),
            None => Err(error),
        }
    }

    /// Reads those of these ConfigMaps and Secrets that the account may get.
    pub(crate) fn read_data(
        &self,
        names: BTreeSet<DataName>,
        snapshot: &mut Snapshot,
    ) -> anyhow::Result<()> {
        for (kind, name) in names {
            let metadata = json!({"name": name, "namespace": snapshot.namespace});
            match self.get(&Object::new(kind, json!({"metadata": metadata})))? {
                LiveCopy::Found(object) => snapshot.manifests.put(object),
                LiveCopy::Absent => {
                    snapshot.absent_data.insert((kind, name));
                }
                LiveCopy::Denied => {}
            }
        }
        Ok(())
    }
}

fn data_to_read(request: &Request, snapshot: &Snapshot) -> BTreeSet<DataName> {
    let mut names = BTreeSet::new();
    let in_files = request
        .objects()
        .filter(|object| object.kind == Kind::NodeConfig);
    let node_configs = in_files.chain(snapshot.manifests.of(Kind::NodeConfig));
    for reference in node_configs.flat_map(references_of) {
        if reference.kind == Kind::ConfigMap {
            names.insert(reference.data_name());
        } else if needs_secret(&reference, request, snapshot) {
            names.insert(reference.data_name());
            for value in snapshot.known_secret_values(&reference.from) {
                names.insert(kept_copy_of(&value));
            }
        }
    }
    names
}

/// A Secret that stays as it is need not be read, if a generated MachineConfig has its version.
fn needs_secret(reference: &Reference, request: &Request, snapshot: &Snapshot) -> bool {
    let is_in_files = request
        .objects()
        .any(|object| reference.is_to(object) && object.may_be_in(&snapshot.namespace));
    let present = snapshot.present_secret_value(&reference.from);
    is_in_files || !present.is_some_and(|present| present.is_up_to_date)
}
