//! Makes sense of a repository as people keep it, for `validate`.
//!
//! A repository is seldom applied as a whole. It has overlays for several clusters, patches that
//! set only some fields, and templates. So its objects are split into *groups* that are likely to be
//! applied together, and each group is checked by itself.
//!
//! | Module | Job |
//! |---|---|
//! | `groups` | Splits the objects into groups |
//! | `patches` | Tells a patch from a whole object |
//! | `kustomization` | Reads what a kustomization says about the files beside it |
//! | `butane` | Compares a Butane config with the MachineConfig that was made from it |

mod butane;
mod groups;
mod kustomization;
mod patches;

pub(crate) use self::butane::compare_with_butane;
pub(crate) use self::groups::{Group, split_into_groups};
pub(crate) use self::kustomization::{Kustomization, is_kustomization};
