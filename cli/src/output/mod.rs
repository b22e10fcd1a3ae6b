//! Everything that the CLI prints goes through this module, so that no control character in a
//! user's text reaches the terminal.
//!
//! A command adds text or data to the [`Page`] of its [`Output`], and adds errors and warnings to
//! the output's problems. Both are printed when the command ends.

mod change_log;
pub(crate) mod changes;
pub(crate) mod markdown;
mod page;
mod problems;
pub(crate) mod sarif;
mod streams;
pub(crate) mod style;
mod table;
mod text;
pub(crate) mod waves;

pub(crate) use self::change_log::ChangeLog;
pub(crate) use self::page::{Format, Page};
pub(crate) use self::problems::print_problem;
pub(crate) use self::streams::{AlreadyReported, Output};
pub(crate) use self::table::Table;
pub(crate) use self::text::pad;
