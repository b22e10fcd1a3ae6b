//! The host's systemd, reached through the D-Bus socket below the root.
//!
//! [`proxies`] declares the D-Bus interfaces. [`client`] builds the daemon's blocking operations,
//! such as "restart this unit and wait for the result", from them.

mod client;
mod proxies;

pub(crate) use self::client::Systemd;
