//! Local copies of the cluster's objects.
//!
//! A [`watch::Watch`] turns the API server's list and watch calls into a series of changes, and a
//! [`store::Store`] keeps the objects that those changes describe.

pub(crate) mod optional_kind;
pub(crate) mod store;
pub(crate) mod watch;
