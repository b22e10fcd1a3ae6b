//! Finds mistakes in single objects, for `validate` and `plan`. Mistakes that show only when
//! MachineConfigs are merged are found by rendering.

mod machine_config;
mod machine_configuration;
mod pool;
mod rollout_policy;
mod unknown_keys;

pub(crate) use self::machine_config::{check_machine_config, check_roles_without_pool};
pub(crate) use self::machine_configuration::check_machine_configuration;
pub(crate) use self::pool::check_pool;
pub(crate) use self::rollout_policy::check_rollout_policy;
