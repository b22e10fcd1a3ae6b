//! What OpenShift's own operator does, release by release. This module is pure, and knows nothing
//! of a particular cluster.
//!
//! | Module | Job |
//! |---|---|
//! | `release` | The table of what differs between releases |
//! | `version` | The number of a release |
//! | `disruption` | The disruption policy that is in force |
//! | `spelling` | Finds the changes that only OpenShift sees |
//! | `generator_specs` | What a release refuses in a KubeletConfig or a ContainerRuntimeConfig |
//! | [`kubelet`] | Merges a KubeletConfig into `kubelet.conf` |
//! | [`registries`] | Turns mirror sets and the Image config into files |

mod disruption;
mod generator_specs;
pub(crate) mod kubelet;
pub(crate) mod registries;
mod release;
mod spelling;
mod version;

pub(crate) use self::disruption::PolicySources;
pub(crate) use self::generator_specs::{
    UNMODELLED_RUNTIME_SETTINGS, normalized_spec, spec_for_checks,
};
pub(crate) use self::release::{Behavior, USER_CA_BUNDLE};
pub(crate) use self::spelling::Spelling;
pub(crate) use self::version::Version;
