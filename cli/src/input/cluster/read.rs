//! Reads a snapshot of a cluster.

use mco_crds::names::condition::ROLLOUT_WAITING;
use mco_manifests::{Kind, Manifests, Problem};
use mco_render::Severity;

use super::connection::Connection;
use super::denied::ListDenied;
use super::forms::RawObject;
use crate::snapshot::{Operator, Origin, Snapshot};

/// Which objects to read. The pools are always read.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    /// Only the pools.
    Pools,
    /// Also the MachineConfigs, the ControllerConfig and the MachineConfiguration.
    Configs,
    /// Also the Nodes and the RolloutPolicies.
    Nodes,
    /// Both the configs and the nodes.
    All,
}

impl Scope {
    fn includes_configs(self) -> bool {
        matches!(self, Self::Configs | Self::All)
    }

    pub(super) fn includes_nodes(self) -> bool {
        matches!(self, Self::Nodes | Self::All)
    }
}

impl Connection {
    /// Reads a snapshot. If the account may not list an optional resource, a warning goes to
    /// `problems`.
    pub(crate) fn read(
        &self,
        scope: Scope,
        problems: &mut Vec<Problem>,
    ) -> anyhow::Result<Snapshot> {
        let mut snapshot = self.read_all_but_nodes(scope, problems)?;
        if scope.includes_nodes() {
            self.read_node_summaries(&mut snapshot)?;
        }
        Ok(snapshot)
    }

    pub(super) fn read_all_but_nodes(
        &self,
        scope: Scope,
        problems: &mut Vec<Problem>,
    ) -> anyhow::Result<Snapshot> {
        // The pools are read after the configs, so that no pool is older than its inputs.
        let mut manifests = Manifests::default();
        if scope.includes_configs() {
            self.read_configs(&mut manifests, problems)?;
        }
        self.read_kind(Kind::MachineConfigPool, &mut manifests)?;

        // OpenShift 4.6 states its version nowhere else.
        let operator = Operator::detect(&manifests, &self.assumptions);
        if scope.includes_configs() && operator == Operator::OpenShiftOfUnknownVersion {
            self.read_if_allowed(Kind::ClusterVersion, &mut manifests)?;
        }

        let mut snapshot = Snapshot::new(manifests, Origin::Cluster, &self.assumptions);
        snapshot.has_all_configs = scope.includes_configs();

        if scope.includes_nodes() {
            self.read_rollout_policies(&mut snapshot, problems)?;
        }
        Ok(snapshot)
    }

    fn read_configs(
        &self,
        manifests: &mut Manifests,
        problems: &mut Vec<Problem>,
    ) -> anyhow::Result<()> {
        self.read_kind(Kind::MachineConfig, manifests)?;

        let result = self.read_kind(Kind::ControllerConfig, manifests);
        let fallback = "the OS image is taken from the pools' targets";
        tolerate_denial(result, fallback, problems)?;

        let result = self.read_kind(Kind::MachineConfiguration, manifests);
        let fallback = "the built-in disruption policy is assumed";
        tolerate_denial(result, fallback, problems)
    }

    fn read_rollout_policies(
        &self,
        snapshot: &mut Snapshot,
        problems: &mut Vec<Problem>,
    ) -> anyhow::Result<()> {
        let result = self.read_kind(Kind::RolloutPolicy, &mut snapshot.manifests);

        // A failure matters only if some pool shows that it may have a policy. That way a user of
        // OpenShift is not told to ask for a right that does not exist there.
        let expects_policies = snapshot
            .pools()
            .any(|pool| pool.status().conditions.get(ROLLOUT_WAITING).is_some());
        if !expects_policies {
            return Ok(());
        }
        tolerate_denial(result, "the RolloutPolicies are left out", problems)
    }

    /// Reads a kind that a plan can do without. Returns `false` if the account may not list it.
    pub(super) fn read_if_allowed(
        &self,
        kind: Kind,
        manifests: &mut Manifests,
    ) -> anyhow::Result<bool> {
        let Err(error) = self.read_kind(kind, manifests) else {
            return Ok(true);
        };
        match error.downcast_ref::<ListDenied>() {
            Some(ListDenied::NotFound) => Ok(true),
            Some(ListDenied::Forbidden) => Ok(false),
            None => Err(error),
        }
    }

    pub(super) fn read_kind(&self, kind: Kind, manifests: &mut Manifests) -> anyhow::Result<()> {
        let resource = kind.resource();
        let path = format!("{}/{}", api_path(resource.api_version), resource.plural);
        let objects: Vec<RawObject> = self.list(&path, resource.plural)?;
        for object in objects {
            manifests.put(object.parse(kind));
        }
        Ok(())
    }
}

/// The URL path of an API group's version.
pub(super) fn api_path(api_version: &str) -> String {
    match api_version {
        "v1" => "/api/v1".to_owned(),
        _ => format!("/apis/{api_version}"),
    }
}

/// Lets a read fail if the cluster lacks the resource, or if the account may not list it. The
/// second case gives a warning, whose remedy says what is done instead.
pub(super) fn tolerate_denial(
    result: anyhow::Result<()>,
    fallback: &str,
    problems: &mut Vec<Problem>,
) -> anyhow::Result<()> {
    let Err(error) = result else {
        return Ok(());
    };
    match error.downcast_ref::<ListDenied>() {
        Some(ListDenied::NotFound) => Ok(()),
        Some(ListDenied::Forbidden) => {
            let problem = error.to_string();
            problems.push(Problem::new(Severity::Warning, &problem, fallback));
            Ok(())
        }
        None => Err(error),
    }
}
