//! A real control plane on loopback with our real binaries, for the tests and the demo.
//!
//! Nothing here reads an ambient kubeconfig or leaves its own temporary folder, except to cache the programs.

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
pub use folders::deploy_folder;
pub use process::Process;
pub use proxy::{Faults, Proxy};
pub use registry::{Registry, Reply};
pub use sandbox::{OcOutput, Sandbox};
pub use server::Server;
pub use stand_ins::{DaemonBehavior, StandInDaemons};
