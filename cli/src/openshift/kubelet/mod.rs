//! What OpenShift makes of a KubeletConfig.
//!
//! OpenShift writes the whole of `kubelet.conf` for each KubeletConfig, from a base that has the
//! release's defaults.
//!
//! | Module | Job |
//! |---|---|
//! | `spec` | Reads a spec as OpenShift does |
//! | `merge` | Merges its settings into the base |
//! | `tls` | Puts a TLS profile into the base |
//! | `compare` | Tells whether two configurations give the same file |
//! | `side_files` | The settings that go into files of their own |

mod compare;
mod merge;
mod side_files;
mod spec;
mod tls;

pub(crate) use self::compare::{is_same_configuration, settings_differing_from};
pub(crate) use self::merge::{
    KUBELET_CONF, has_different_system_cgroups, kubelet_conf_text, merge,
};
pub(crate) use self::side_files::{
    LOGGING_FILE, NODE_SIZING_FILE, logging_text, node_sizing_text, sized_settings,
};
pub(crate) use self::spec::{normalize_case, quote_reservations, setting_of_unknown_effect};
pub(crate) use self::tls::set_tls_profile;
