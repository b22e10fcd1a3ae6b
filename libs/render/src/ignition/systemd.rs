//! The `systemd` section.

use serde::{Deserialize, Serialize};

use super::list::{List, Located, identified_by, section_location};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Systemd {
    pub(crate) units: List<Unit>,
}

impl Systemd {
    pub(crate) fn located_units(&self) -> Vec<Located<&Unit>> {
        self.units.located(&section_location("systemd"), "units")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Unit {
    pub(crate) name: Option<String>,
    pub(crate) contents: Option<String>,
    pub(crate) enabled: Option<bool>,
    pub(crate) mask: Option<bool>,
    pub(crate) dropins: List<Dropin>,
}

identified_by!(Unit, name);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Dropin {
    pub(crate) name: Option<String>,
    pub(crate) contents: Option<String>,
}

identified_by!(Dropin, name);
