//! The objects that a command works on, and what the libraries make of them.
//!
//! A [`Snapshot`] holds the objects of some files, or those of a cluster before or after a change.
//!
//! | Module | Job |
//! |---|---|
//! | `objects` | The [`Snapshot`] itself, and ways to look things up in it |
//! | `operator` | Whose operator the snapshot is meant for |
//! | `generated` | Which object a generated MachineConfig came from |
//! | `generators` | What each generator in a snapshot has generated |
//! | `node_configs` | What the NodeConfigs have generated, and what they refer to |
//! | `access` | What could and could not be read of those |
//! | `secret_versions` | The versions that the controller has given the values of Secrets |
//! | `templates` | The output of templates on one node |
//! | `pool` | One MachineConfigPool in a snapshot |
//! | `apply` | Changes a snapshot as `kubectl apply` and `kubectl delete` would |
//! | `render` | Renders a pool as the controller would |
//! | `rollout` | Asks the rollout core what the controller would decide |
//! | `turn_causes` | What the turns of a pool's nodes are for |

mod access;
mod apply;
mod generated;
mod generators;
mod node_configs;
mod node_groups;
mod objects;
mod operator;
mod pool;
mod render;
mod rollout;
mod secret_versions;
mod templates;
mod turn_causes;

pub(crate) use self::access::{DataName, NodeConfigList};
pub(crate) use self::apply::{differs, merged_onto};
pub(crate) use self::generated::{GENERATOR_KINDS, GeneratorList, generator_key, role_of};
pub(crate) use self::node_configs::{Reference, references_of};
pub(crate) use self::objects::{Origin, Snapshot};
pub(crate) use self::operator::{Assumptions, Operator, annotation_of};
pub(crate) use self::pool::{Pool, intended_role};
pub(crate) use self::rollout::RolloutInputs;
pub(crate) use self::secret_versions::{
    kept_copy_of, lacks_secret_versions, new_secret_value, unknown_name,
};
pub(crate) use self::templates::{FillError, Outputs, filled, has_templates};
pub(crate) use self::turn_causes::{Causes, NextPatchRound, has_package_manager};
