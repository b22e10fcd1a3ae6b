//! Whether the host still has its config.

use std::collections::BTreeSet;

use mco_common::listing;
use mco_crds::names::FORCE_FILE;

use super::Host;
use crate::disk::path::Last;
use crate::disk::{Root, Tree, converge};
use crate::layout::{Claim, Claims};

fn drifted<'a>(root: &Root, claims: &'a Claims) -> Vec<(&'a String, &'a Claim, String)> {
    let checked = claims
        .iter()
        .filter(|(_, claim)| !claim.implied)
        .filter_map(|(path, claim)| {
            let mismatch = root
                .mismatch(path, claim.object.as_ref())
                .unwrap_or_else(|error| Some(format!("{error:#}")));
            Some((path, claim, mismatch?))
        });
    checked.collect()
}

pub(super) fn of_paths(root: &Root, claims: &Claims) -> Option<String> {
    let found = drifted(root, claims);
    (!found.is_empty()).then(|| {
        listing(
            found.iter().map(|(.., mismatch)| mismatch),
            found.len(),
            "; ",
        )
    })
}

impl Host {
    /// How the host differs from its current config.
    pub(crate) fn drift(&self) -> anyhow::Result<Option<String>> {
        let (_lock, state) = self.load()?;
        let config = &state.current;
        // What was booted changes only with a reboot, and that ends this process.
        let booted = match self.boot_checked.get().filter(|name| **name == config.name) {
            Some(_) => None,
            None => config.booted.mismatch(&self.root)?,
        };
        if booted.is_none() && config.booted != Default::default() {
            let _ = self.boot_checked.set(config.name.clone());
        }
        let mismatch = of_paths(&self.root, &config.claims).or(booted);
        Ok(mismatch.map(|mismatch| {
            format!(
                "unexpected on-disk state validating against {}: {mismatch}",
                config.name
            )
        }))
    }

    /// Puts drifted paths back, and returns those that are right again. It restarts nothing.
    pub(crate) fn repair(&self) -> anyhow::Result<Vec<String>> {
        let (_lock, state) = self.load()?;
        let claims = &state.current.claims;
        let paths: Vec<_> = drifted(&self.root, claims)
            .into_iter()
            .map(|(path, ..)| path.clone())
            .collect();
        if paths.is_empty() || state.journal.is_some() {
            return Ok(Vec::new());
        }
        let wanted = claims
            .iter()
            .filter(|(path, claim)| !claim.implied || !self.root.exists(path));
        converge(
            &self.contents(),
            &wanted
                .map(|(path, claim)| (path.clone(), claim.object.clone()))
                .collect::<Tree>(),
        )?;
        Ok(paths
            .into_iter()
            .filter(|path| {
                self.root
                    .holds(path, claims[path].object.as_ref())
                    .unwrap_or(false)
            })
            .collect())
    }

    /// The canonical paths at which a change may matter.
    pub(crate) fn watched_paths(&self) -> anyhow::Result<BTreeSet<String>> {
        let (_lock, state) = self.load()?;
        Ok(state
            .current
            .claims
            .into_keys()
            .chain([self.root.canonical(FORCE_FILE, Last::Keep)?])
            .collect())
    }
}
