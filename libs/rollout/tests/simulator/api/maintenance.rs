//! Reboots and patches: the repository, and the annotations in which they are asked for.
//!
//! Every host has one package, and each platform has its own build of each release of it.

use serde_json::Value;

use super::annotation::{MAINTENANCE, PACKAGES, REBOOT, TASKS};
use super::config::{ConfigEffect, UpdateKind};
use super::node::NodeObject;

pub(crate) const PACKAGE: &str = "openssl";

/// One release of the package. Every host begins with release 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Release {
    pub(crate) effect: ConfigEffect,
    /// `Reboot` if the OS asks for a reboot once this release is installed.
    pub(crate) update: UpdateKind,
}

/// The hosts that can install the same versions.
#[derive(Clone, Copy, Debug, Default, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Platform {
    #[default]
    Debian,
    Fedora,
    /// The host has neither apt nor dnf.
    Image,
}

/// What the controller has told a node to do in its turn.
#[derive(Clone, Debug)]
pub(crate) struct Tasks {
    pub(crate) granted: String,
    pub(crate) required_reboot: bool,
    pub(crate) requested_reboot: Option<String>,
    pub(crate) patch: Option<PatchOrder>,
}

#[derive(Clone, Debug)]
pub(crate) struct PatchOrder {
    pub(crate) round: String,
    /// Whether the package is excluded, so that there is nothing to install.
    pub(crate) excludes_package: bool,
    /// The version to install. A node that is given none is a prover, and installs the newest.
    pub(crate) version: Option<String>,
}

impl Tasks {
    /// Returns `None` for the empty text.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let json = parse_json(text)?;
        let patch = json.get("patch").map(|order| PatchOrder {
            round: text_of(&order["round"]).unwrap(),
            excludes_package: order["scope"]["exclude"][0] == PACKAGE,
            version: text_of(&order["versions"][PACKAGE]),
        });
        Some(Self {
            granted: text_of(&json["granted"]).unwrap(),
            required_reboot: json["requiredReboot"] == true,
            requested_reboot: text_of(&json["requestedReboot"]),
            patch,
        })
    }
}

/// What a Node says about its reboots and patches.
impl NodeObject {
    pub(crate) fn has_tasks(&self) -> bool {
        self.annotations.contains_key(TASKS)
    }

    pub(crate) fn tasks(&self) -> Option<Tasks> {
        Tasks::parse(self.annotation(TASKS))
    }

    pub(crate) fn patch_order(&self) -> Option<PatchOrder> {
        self.tasks()?.patch
    }

    pub(crate) fn reboot_request(&self) -> Option<&String> {
        self.annotations.get(REBOOT)
    }

    /// An earlier release's daemon writes no report, and ignores tasks.
    pub(crate) fn has_report(&self) -> bool {
        self.annotations.contains_key(MAINTENANCE)
    }

    /// Whether the OS asks for a reboot, with a signal that has not survived one.
    pub(crate) fn wants_reboot(&self) -> bool {
        let signal = &self.report()["requiredReboot"];
        signal.is_object() && signal["hasSurvived"] != true
    }

    pub(crate) fn platform(&self) -> Option<String> {
        text_of(&self.report()["platform"])
    }

    pub(crate) fn is_patched_in(&self, round: &str) -> bool {
        self.report()["lastPatch"]["round"] == round
    }

    /// The version that the node has published as a prover in this round.
    pub(crate) fn proven_version(&self, round: &str) -> Option<String> {
        let proven = parse_json(self.annotation(PACKAGES))?;
        text_of(&proven["versions"][PACKAGE]).filter(|_| proven["round"] == round)
    }

    fn report(&self) -> Value {
        parse_json(self.annotation(MAINTENANCE)).unwrap_or_default()
    }
}

fn parse_json(text: &str) -> Option<Value> {
    (!text.is_empty()).then(|| serde_json::from_str(text).unwrap())
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}
