//! An item of any kind. Its JSON is part of the stored state.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::accounts::{Membership, Password, User};
use super::blocks::Blocks;
use super::kind::{Kind, PartOfFile};
use super::module::Module;
use super::registry_directory::RegistryDirectory;
use super::sysctl::Sysctl;
use super::trust::Trust;
use super::unit_state::UnitState;

/// One thing on a host, in one state. It dereferences to its [`Kind`].
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Item {
    User(User),
    Membership(Membership),
    Password(Password),
    Blocks(Blocks),
    Trust(Trust),
    RegistryDirectory(RegistryDirectory),
    Module(Module),
    Sysctl(Sysctl),
    UnitState(UnitState),
}

impl Item {
    pub(crate) fn as_part_of_file(&self) -> Option<&dyn PartOfFile> {
        match self {
            Self::Blocks(item) => Some(item),
            Self::RegistryDirectory(item) => Some(item),
            _ => None,
        }
    }
}

impl Deref for Item {
    type Target = dyn Kind;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::User(item) => item,
            Self::Membership(item) => item,
            Self::Password(item) => item,
            Self::Blocks(item) => item,
            Self::Trust(item) => item,
            Self::RegistryDirectory(item) => item,
            Self::Module(item) => item,
            Self::Sysctl(item) => item,
            Self::UnitState(item) => item,
        }
    }
}
