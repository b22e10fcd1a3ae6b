//! The words for what a snapshot could and could not read of NodeConfigs and their values.

use mco_manifests::Kind;

/// The kind and the name of a ConfigMap or a Secret in the controller's namespace.
pub(crate) type DataName = (Kind, String);

/// What came of listing the cluster's NodeConfigs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NodeConfigList {
    Read,
    /// The account may not list them.
    Denied,
    /// The cluster does not have their CRD.
    NotInstalled,
}
