//! The ClusterVersion controller, which runs inside the operator.
//!
//! It pulls a release image, decides whether to accept it, and applies the manifests in it. The
//! scenarios that need no cluster are tested in `libs/cluster-version`.

mod adopting;
mod applying;
mod kills;
mod retrieving;
mod with_oc;
mod workloads;

// What the tests are written with.
mod images;
mod manifests;
mod release_cluster;
mod signer;
