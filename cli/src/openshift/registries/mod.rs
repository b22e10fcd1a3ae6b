//! Turns OpenShift's mirror sets and its Image config into the container runtime's files.
//!
//! A *scope* is a registry, a repository in one, or a wildcard such as `*.example.com`.
//!
//! | Module | Job |
//! |---|---|
//! | `inputs` | Reads and checks the objects |
//! | `scope` | The syntax of scopes, and which lies inside which |
//! | `mirror_order` | Merges the lists of mirrors for one source |
//! | `conf` | `registries.conf` |
//! | `policy` | `policy.json` |

mod conf;
mod inputs;
mod mirror_order;
mod policy;
mod scope;

pub(crate) use self::conf::{REGISTRIES_CONF, RegistriesConf, SEARCH_REGISTRIES_CONF};
pub(crate) use self::inputs::{REGISTRY_KINDS, RegistryInputs};
pub(crate) use self::policy::POLICY_JSON;
