//! Shows the changes between two configs as a table, as a unified diff, or as JSON.

mod comparison;
mod json;
mod notes;
mod outcomes;
mod phrases;
mod text;

pub(crate) use self::comparison::{Comparison, as_text, describe_item};
pub(crate) use self::json::{ActionJson, AttributesJson, ChangeJson, ItemJson};
pub(crate) use self::notes::{Cause, ChangeNotes, Remark};
pub(crate) use self::outcomes::{Outcome, OutcomeJson, OutputChange, print_outcomes};
pub(crate) use self::phrases::{describe_actions, describe_attributes, setter_name};
pub(crate) use self::text::{print_change_table, print_diff_lines, print_unified_diff};
