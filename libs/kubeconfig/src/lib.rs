//! Connects to an API server from a kubeconfig, as kubectl does.
//!
//! kube gives us the types, the client and most of its middleware. The steps from a file to a
//! connection are ours, because kube's refuse set-ups that kubectl accepts, and run a login plugin
//! three times.
//!
//! ```text
//! read_file, read_from_env ──► Kubeconfig ──► select_context ──► Config ──► ClientFactory
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | `files` | Reads kubeconfig files, and merges them |
//! | `parse` | Parses the text of one file |
//! | `context` | Turns one context into kube's `Config` |
//! | `address` | Takes only the address of the API server from a kubeconfig |
//! | `factory` | Builds clients from a `Config` |
//! | `transport` | Opens connections: TLS and proxies |
//! | `login` | Keeps a user's credential current, for all clients of one factory |
//! | `credential` | Reads a token and a client certificate |
//! | `plugin` | Runs a kubeconfig's `exec` plugin |
//!
//! No error quotes a kubeconfig or a plugin's output, since both hold credentials.

mod address;
mod context;
mod credential;
mod factory;
mod files;
mod login;
mod parse;
mod plugin;
mod transport;

pub use address::ServerAddress;
pub use context::select_context;
pub use factory::ClientFactory;
pub use files::{read_file, read_from_env, read_from_home};
