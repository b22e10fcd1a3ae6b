//! A real control plane on loopback with our real binaries, for the tests and the demo.
//!
//! Start reading at [`Sandbox`]: a [`ControlPlane`] (etcd and kube-apiserver), with the means to
//! run our programs against it, each as a [`Process`]. A node's daemon is one of three:
//!
//! | Type | The daemon |
//! |---|---|
//! | [`FolderHost`] | Is the real one, with a folder for its host |
//! | [`SimulatedFleet`] | Only reports each update as done, unless a test holds it back |
//! | [`StandInDaemons`] | Also asks for drains. The benchmark and the fault runs use these |
//!
//! A [`Registry`] serves releases, and a [`Server`] plays any other HTTP service. A [`Proxy`]
//! injects faults between a program and the API server. [`invariants`] has what no fault may break.
//!
//! Nothing here reads the user's kubeconfig. Apart from building our programs and caching those of
//! Kubernetes, nothing writes outside its own temporary folder.

mod binaries;
mod control_plane;
mod eventually;
mod fleet;
mod folder_host;
mod folders;
pub mod invariants;
mod process;
mod programs;
mod proxy;
mod registry;
mod sandbox;
mod server;
mod stand_ins;
mod watchdog;

pub use binaries::binary;
pub use control_plane::{ControlPlane, Write};
pub use eventually::eventually;
pub use fleet::{History, SimulatedFleet, Update};
pub use folder_host::FolderHost;
pub use folders::{deploy_folder, repository_folder};
pub use process::Process;
pub use programs::helm_program;
pub use proxy::{Faults, Proxy, RETRY_AFTER};
pub use registry::{Registry, Reply};
pub use sandbox::{OcOutput, Sandbox};
pub use server::Server;
pub use stand_ins::{DaemonBehavior, StandInDaemons};
