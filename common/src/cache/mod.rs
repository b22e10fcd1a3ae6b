//! Local copies of the cluster's objects.
//!
//! A [`watch::Watch`] turns the API server's list and watch calls into a series of changes, and a
//! [`store::Store`] keeps the objects that those changes describe. A [`freshness::Freshness`] says
//! whether they are recent enough to act on.

pub(crate) mod change;
pub(crate) mod freshness;
pub(crate) mod optional_kind;
pub(crate) mod pace;
mod page;
pub(crate) mod source;
pub(crate) mod store;
pub(crate) mod watch;
