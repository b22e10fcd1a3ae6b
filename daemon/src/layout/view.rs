//! The host as it would be with no config, and over that the claims made so far.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::disk::path::{self, Last};
use crate::disk::{Contents, Kind, Object, Root};

/// A config's hold on a path. Its JSON is part of the stored state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    /// What the config wants there; `None` for nothing.
    pub(crate) object: Option<Object>,
    /// What was there before any config, and comes back when the last one lets go.
    pub(crate) original: Option<Object>,
    /// A directory that is there only to hold something else. Its mode is the host's business.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) implied: bool,
}

/// By canonical path, so that two spellings of one file cannot have two backups.
pub(crate) type Claims = BTreeMap<String, Claim>;

pub(super) struct View<'a> {
    contents: &'a Contents<'a>,
    old: &'a Claims,
    new: Claims,
}

impl<'a> View<'a> {
    pub(super) fn new(contents: &'a Contents<'a>, old: &'a Claims) -> Self {
        Self {
            contents,
            old,
            new: Claims::new(),
        }
    }

    pub(super) fn root(&self) -> &Root {
        self.contents.root
    }

    /// What is at a canonical path.
    pub(super) fn get(&self, path: &str) -> anyhow::Result<Option<Object>> {
        match (self.new.get(path), self.old.get(path)) {
            (Some(claim), _) => Ok(claim.object.clone()),
            (_, Some(claim)) => Ok(claim.original.clone()),
            _ => self.root().inspect(path),
        }
    }

    pub(super) fn resolve(&self, path: &str, last: Last) -> anyhow::Result<String> {
        path::resolve(path, last, |path| self.get(path))
    }

    /// The text of the file at a canonical path.
    pub(super) fn text(&self, path: &str) -> anyhow::Result<Option<String>> {
        match self.get(path)?.map(|found| found.kind) {
            Some(Kind::File { sha256, .. })
                if self.new.contains_key(path) || self.old.contains_key(path) =>
            {
                Ok(Some(
                    String::from_utf8_lossy(&self.contents.read(&sha256)?).into(),
                ))
            }
            Some(Kind::File { .. }) => self.root().read(path),
            _ => Ok(None),
        }
    }

    /// What is in a directory, by canonical path.
    pub(super) fn children(&self, directory: &str) -> anyhow::Result<Vec<(String, Object)>> {
        let directory = self.resolve(directory, Last::Follow)?;
        let claimed = self
            .old
            .keys()
            .chain(self.new.keys())
            .filter(|path| path::split(path).0 == directory)
            .cloned();
        let paths: BTreeSet<_> = self
            .root()
            .children(&directory)?
            .into_iter()
            .chain(claimed)
            .collect();
        paths
            .into_iter()
            .filter_map(|path| {
                self.get(&path)
                    .map(|found| Some(path).zip(found))
                    .transpose()
            })
            .collect()
    }

    pub(super) fn is_claimed(&self, path: &str) -> bool {
        self.new.get(path).is_some_and(|claim| !claim.implied)
    }

    pub(super) fn store(&self, path: &str, bytes: &[u8]) -> anyhow::Result<String> {
        self.contents
            .add(bytes)
            .with_context(|| format!("cannot stage {path:?}"))
    }

    /// Claims any path for a file that root owns and all may read.
    pub(super) fn claim_file(&mut self, path: &str, text: &str) -> anyhow::Result<()> {
        let file = Kind::File {
            mode: 0o644,
            sha256: self.store(path, text.as_bytes())?,
        };
        self.claim(&self.resolve(path, Last::Keep)?, Some(Object::new(file)))
    }

    /// Claims a canonical path, and the missing directories above it.
    pub(super) fn claim(&mut self, path: &str, object: Option<Object>) -> anyhow::Result<()> {
        for above in path::ancestors(path).filter(|_| object.is_some()) {
            self.imply(above, Object::new(Kind::Directory { mode: 0o755 }))?;
        }
        self.insert(path, object, false)
    }

    /// Makes sure of a directory at a canonical path; `default` is for when there is none.
    pub(super) fn imply(&mut self, path: &str, default: Object) -> anyhow::Result<()> {
        if self.get(path)?.is_some() {
            return Ok(());
        }
        let was_implied = self.old.get(path).is_some_and(|claim| claim.implied);
        let kept = self
            .root()
            .inspect(path)?
            .filter(|found| was_implied && found.is_directory());
        self.insert(path, Some(kept.unwrap_or(default)), true)
    }

    fn insert(&mut self, path: &str, object: Option<Object>, implied: bool) -> anyhow::Result<()> {
        let original = match self.new.get(path).or(self.old.get(path)) {
            Some(claim) => claim.original.clone(),
            None => self.contents.capture(path)?,
        };
        if let Some(Object {
            kind: kind @ Kind::Special,
            ..
        }) = &original
        {
            bail!(
                "{path:?} is a {} on this host, and could not be put back; choose another path",
                kind.noun()
            );
        }
        self.new.insert(
            path.into(),
            Claim {
                object,
                original,
                implied,
            },
        );
        Ok(())
    }

    /// The claims, unless one would put a file or a link where a directory has something in it.
    pub(super) fn finish(self) -> anyhow::Result<Claims> {
        for path in self.new.keys().chain(self.old.keys()) {
            let Some(object) = self.get(path)?.filter(|object| !object.is_directory()) else {
                continue;
            };
            let below = format!("{path}/");
            let claimed = self
                .new
                .range(below.clone()..)
                .take_while(|(path, _)| path.starts_with(&below));
            let mut inside = claimed
                .filter(|(_, claim)| claim.object.is_some())
                .map(|(path, _)| path.clone());
            let inside = inside
                .next()
                .map_or_else(|| self.leftover(path), |path| Ok(Some(path)))?;
            ensure!(
                inside.is_none(),
                "{path:?} is to be a {}, but is a directory that holds {:?}; empty it, or choose another path",
                object.kind.noun(),
                inside.unwrap_or_default()
            );
        }
        Ok(self.new)
    }

    /// Something on disk below a directory that this update would not remove.
    fn leftover(&self, directory: &str) -> anyhow::Result<Option<String>> {
        for child in self.root().children(directory)? {
            let found = if self.get(&child)?.is_some() {
                Some(child)
            } else {
                self.leftover(&child)?
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}
