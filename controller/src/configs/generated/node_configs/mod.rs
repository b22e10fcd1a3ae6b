//! The MachineConfigs that are generated from NodeConfigs, one for each role.
//!
//! | Module | What it does |
//! |---|---|
//! | `status` | Says on each NodeConfig whether it is valid, and whether the nodes have it |
//! | `planner` | Decides which MachineConfigs should exist |
//! | `keeper` | Keeps each value of a Secret that is in use, and deletes the others |
//! | `lookup` | Finds what a NodeConfig refers to |

mod keeper;
mod lookup;
mod planner;
mod status;

pub(super) use self::keeper::{delete_unused_values, keep_new_values};
pub(super) use self::planner::{NodeConfigOutcome, find_missing_roles, plan};
pub(in crate::configs) use self::status::report_on_node_configs;
