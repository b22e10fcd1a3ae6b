//! The former paths of the types in [`mco_crds::parsed`].

pub use mco_crds::parsed::{
    Budget, Canaries, Check, Cordon, Handshake, Labels, Membership, Node, NodeSelectors, Policy,
    Progress, Rank, Schedule, Shut, Spec, Turn, control_plane_cap,
};
