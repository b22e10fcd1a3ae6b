//! The versions of the programs that get installed.

pub(super) const KUBERNETES_VERSION: &str = "1.34.3";

/// The etcd that is downloaded from the project's releases.
pub(super) const ETCD_VERSION: &str = "3.5.21";

/// The etcd that is installed from conda-forge.
pub(super) const CONDA_ETCD_VERSION: &str = "3.4.16";

pub(super) const HELM_VERSION: &str = "4.2.0";

/// The `oc` that is installed from conda-forge. The release downloads bring only `kubectl`.
pub(super) const CONDA_OC_VERSION: &str = "4.20.2";
