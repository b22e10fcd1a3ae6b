//! What the daemon remembers on the host, all in one file, so that one rename changes all of it.
//!
//! **Its JSON is a stored format.** A later release must open it, and the undo timer may run an earlier release. So
//! a change that an earlier release would misread needs a new [`FORMAT`] and a migration in [`State::parse`].

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use mco_crds::names::NO_CONFIG;
use serde::{Deserialize, Serialize};

use crate::disk::{Object, Tree};
use crate::layout::Claims;
use crate::os;
use crate::system::shadow::Password;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    format: u32,
    /// The last config that was completed.
    pub(super) current: Applied,
    pub(super) journal: Option<Journal>,
    pub(super) failure: Option<Failure>,
}

/// A config, as it lies on this host.
#[derive(Serialize, Deserialize)]
pub(super) struct Applied {
    pub(super) name: String,
    /// The hash of its spec among the stored contents; `None` for the empty config.
    pub(super) spec: Option<String>,
    pub(super) claims: Claims,
    pub(super) booted: os::Booted,
}

/// An update under way, with all that is needed to finish it or to undo it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Journal {
    pub(super) to: Applied,
    /// Every path that either config claims, as the update found it.
    pub(super) before: Tree,
    pub(super) passwords: BTreeMap<String, Password>,
    pub(super) os: os::Change,
    pub(super) effect: Effect,
    pub(super) forced: bool,
    pub(super) undo_after_seconds: u64,
    /// The boot in which it began; `None` if it has no effect.
    pub(super) began_in: Option<String>,
    pub(super) stage: Stage,
    /// Whether it has been started again, because a reboot lost it.
    pub(super) redone: bool,
    /// Once this is set, the stages are gone through again, towards the old config.
    pub(super) undo: Option<Undo>,
}

/// What makes the written files take effect.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Effect {
    Nothing,
    Services(Vec<ServiceAction>),
    Reboot,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum ServiceAction {
    DaemonReload,
    Reload(String),
    Restart(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Stage {
    Writing,
    /// An action may kill the daemon, so the tries are counted before they are made.
    Acting {
        done: usize,
        tries: u8,
    },
    /// Until this boot has ended.
    Rebooting {
        from: String,
    },
    /// Until the daemon has reached the API server.
    Confirming,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Undo {
    pub(super) failure: Failure,
    /// Whether anything may be running with the new config.
    pub(super) took_effect: bool,
}

/// An update that was undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) config: String,
    pub(crate) reason: String,
    /// Another try disturbs nothing, since this one ended before any restart or reboot.
    pub(crate) retry: bool,
}

impl Default for State {
    fn default() -> Self {
        let current = Applied {
            name: NO_CONFIG.into(),
            spec: None,
            claims: Claims::new(),
            booted: os::Booted::default(),
        };
        Self {
            format: FORMAT,
            current,
            journal: None,
            failure: None,
        }
    }
}

impl State {
    pub(super) fn parse(json: &str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        // The parser's own words could quote a password hash.
        let damaged = |error: serde_json::Error| {
            anyhow::anyhow!(
                "it is damaged at line {}; restore it from a backup of this host",
                error.line()
            )
        };
        let Header { format } = serde_json::from_str(json).map_err(damaged)?;
        ensure!(
            format == FORMAT,
            "it has format {format}, and this daemon reads format {FORMAT}; run the release that wrote it, or a later one"
        );
        serde_json::from_str(json).map_err(damaged)
    }

    /// The stored contents that it refers to.
    pub(super) fn hashes(&self) -> BTreeSet<&str> {
        let configs = || {
            std::iter::once(&self.current).chain(self.journal.as_ref().map(|journal| &journal.to))
        };
        let claimed = configs()
            .flat_map(|config| config.claims.values())
            .flat_map(|claim| [&claim.object, &claim.original]);
        let objects = claimed.chain(
            self.journal
                .iter()
                .flat_map(|journal| journal.before.values()),
        );
        objects
            .flatten()
            .filter_map(Object::sha256)
            .chain(configs().filter_map(|config| config.spec.as_deref()))
            .collect()
    }
}

impl Journal {
    /// The same paths as `before`: what the new config claims, and the originals of the rest.
    pub(super) fn after(&self, from: &Applied) -> Tree {
        let released = from
            .claims
            .iter()
            .map(|(path, claim)| (path.clone(), claim.original.clone()));
        released
            .chain(
                self.to
                    .claims
                    .iter()
                    .map(|(path, claim)| (path.clone(), claim.object.clone())),
            )
            .collect()
    }
}
