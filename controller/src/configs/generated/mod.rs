//! The generated configs: inputs of rendering that the controller writes itself.
//!
//! There are three sorts. The *base configs*, `00-master` and `00-worker`, come from the templates.
//! A NodeConfig has one for each of its roles. The others come from a *generator*, which is a KubeletConfig or a ContainerRuntimeConfig, and
//! which gets one MachineConfig for each pool that it selects.
//!
//! If a generated config cannot be made, the pools see a *placeholder* instead. That is a source
//! with the config's name and role, and with an error. The pools that select it cannot render, so
//! they keep their targets and show the error, and no other pool is affected.
//!
//! Start reading at `regenerate`.
//!
//! | Module | What it does |
//! |---|---|
//! | `regenerate` | Carries out the plans, and writes the status of each generator |
//! | `controller_config_status` | Reports on the version gate and the base configs |
//! | `result` | Tells the later steps of the reconcile which sources to render from |
//! | `base`, `templates` | Plan the base configs |
//! | `node_configs` | Plans the configs of NodeConfigs, and keeps the values of their Secrets |
//! | `planner` | Plans the generators' configs |
//! | `existing`, `origin` | Work out which generator each stored config came from |
//! | `generator_status` | Computes the status of a generator |
//! | `planned_config` | Compares one generated config with what the cluster has |

pub(crate) mod base;
mod controller_config_status;
mod existing;
mod generator_status;
mod node_configs;
mod origin;
mod planned_config;
mod planner;
mod regenerate;
mod result;
mod templates;

pub(super) use self::controller_config_status::update_controller_config_status;
pub(super) use self::node_configs::report_on_node_configs;
pub(super) use self::origin::object_behind;
pub(crate) use self::planned_config::ConfigState;
pub(super) use self::regenerate::Regenerator;
pub(super) use self::result::RegenerationResult;
pub(crate) use self::templates::Templates;
