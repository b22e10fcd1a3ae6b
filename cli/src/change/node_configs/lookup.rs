//! Looks up the values that a NodeConfig refers to, as they are after a change.
//!
//! Where a value is not known, a stand-in lets the rest of the NodeConfig be checked, and a [`Gap`]
//! says so.

use std::cell::RefCell;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use mco_crds::DataKeyReference;
use mco_manifests::Kind;
use mco_render::node_config::{EncryptedValue, MissingData, ReferencedData};

use crate::change::reaction::AbsentConfigMaps;
use crate::change::reaction::Reaction;
use crate::snapshot::new_secret_value;

/// The controller refuses a larger value of a Secret.
const MAX_SECRET_BYTES: usize = 256 << 10;

/// Something about a NodeConfig that is not known.
pub(super) enum Gap {
    /// The value in this ConfigMap was not read.
    ConfigMap(DataKeyReference),
    /// The value in this Secret may or may not be the one that the nodes have.
    SecretUncompared(DataKeyReference),
    /// This Secret is new to the nodes, and whether it exists was not checked.
    SecretUnchecked(DataKeyReference),
    /// There is no cluster that could have a version for the value in this Secret.
    SecretWithoutCluster(DataKeyReference),
    /// The cluster's NodeConfig has keys that this version does not know.
    LaterVersion,
}

impl Gap {
    /// Whether the generated config has something wrong in it, and so must not be shown.
    pub(super) fn spoils_config(&self) -> bool {
        matches!(self, Self::ConfigMap(_) | Self::LaterVersion)
    }
}

pub(super) struct Lookup<'a> {
    reaction: &'a Reaction<'a>,
    gaps: RefCell<Vec<Gap>>,
}

impl<'a> Lookup<'a> {
    pub(super) fn new(reaction: &'a Reaction<'a>) -> Self {
        Self {
            reaction,
            gaps: RefCell::default(),
        }
    }

    pub(super) fn into_gaps(self) -> Vec<Gap> {
        self.gaps.into_inner()
    }

    fn add_gap(&self, gap: Gap) {
        self.gaps.borrow_mut().push(gap);
    }

    fn has_cluster(&self) -> bool {
        self.reaction.after.origin.is_cluster()
    }

    /// Whether the change applies or deletes this object.
    fn is_edited(&self, kind: Kind, name: &str) -> bool {
        let mut manifests = self.reaction.edits_of(kind).map(|edit| &edit.manifest);
        manifests
            .any(|object| object.name == name && object.may_be_in(&self.reaction.after.namespace))
    }

    /// The bytes after the change, or `None` if they are not known.
    fn bytes(&self, kind: Kind, from: &DataKeyReference) -> Result<Option<Vec<u8>>, MissingData> {
        let is_known_in_cluster = self.reaction.before.knows_data(&(kind, from.name.clone()));
        let Some(object) = self.reaction.after.data_object(kind, &from.name) else {
            if is_known_in_cluster || self.is_edited(kind, &from.name) {
                return Err(MissingData::Object);
            }
            return Ok(None);
        };
        // SOPS has encrypted the values, and another tool decrypts them before the apply.
        if !object.value["sops"].is_null() {
            return Ok(None);
        }
        match object.data_value(&from.key) {
            Ok(Some(bytes)) => Ok(Some(bytes)),
            // An apply keeps the keys that others have set, so an unread object may have this one.
            Ok(None) if self.has_cluster() && !is_known_in_cluster => Ok(None),
            Ok(None) => Err(MissingData::Key),
            Err(error) => Err(MissingData::Unusable(error.to_string())),
        }
    }

    /// The controller gives the same bytes of the same key their old version again.
    fn value_with_bytes(&self, from: &DataKeyReference, bytes: &[u8]) -> EncryptedValue {
        let before = self.reaction.before;
        for value in before.known_secret_values(from) {
            if before.kept_bytes(&value).as_deref() == Some(bytes) {
                return value;
            }
        }
        let present = before.present_secret_value(from);
        let Some(present) = present.filter(|present| before.kept_bytes(&present.value).is_none())
        else {
            return new_secret_value(Some(bytes));
        };

        // Without the kept copy, only the live Secret can show what the present version stands for.
        let live_bytes = before.data_bytes(Kind::Secret, from);
        match live_bytes.filter(|_| present.is_up_to_date) {
            Some(live_bytes) if live_bytes == bytes => present.value,
            Some(_) => new_secret_value(Some(bytes)),
            None => {
                self.add_gap(Gap::SecretUncompared(from.clone()));
                present.value
            }
        }
    }

    fn value_without_bytes(&self, from: &DataKeyReference) -> EncryptedValue {
        let Some(present) = self.reaction.before.present_secret_value(from) else {
            self.add_gap(Gap::SecretUnchecked(from.clone()));
            return new_secret_value(None);
        };
        if !present.is_up_to_date || self.is_edited(Kind::Secret, &from.name) {
            self.add_gap(Gap::SecretUncompared(from.clone()));
        }
        present.value
    }
}

impl ReferencedData for Lookup<'_> {
    fn config_map_value(&self, from: &DataKeyReference) -> Result<Vec<u8>, MissingData> {
        if let Some(bytes) = self.bytes(Kind::ConfigMap, from)? {
            return Ok(bytes);
        }
        if self.has_cluster() {
            self.add_gap(Gap::ConfigMap(from.clone()));
        } else if self.reaction.absent_config_maps == AbsentConfigMaps::Refuse {
            let namespace = &self.reaction.after.namespace;
            return Err(MissingData::Unusable(format!(
                "is not in these files, in the namespace {namespace}"
            )));
        }
        Ok(stand_in_for_config_map(from))
    }

    fn secret_value(&self, from: &DataKeyReference) -> Result<EncryptedValue, MissingData> {
        let bytes = self.bytes(Kind::Secret, from)?;
        if bytes
            .as_ref()
            .is_some_and(|bytes| bytes.len() > MAX_SECRET_BYTES)
        {
            return Err(MissingData::Unusable("is larger than 256 KiB".to_owned()));
        }
        if !self.has_cluster() {
            self.add_gap(Gap::SecretWithoutCluster(from.clone()));
            return Ok(new_secret_value(bytes.as_deref()));
        }
        Ok(match bytes {
            Some(bytes) => self.value_with_bytes(from, &bytes),
            None => self.value_without_bytes(from),
        })
    }
}

/// A text that passes both as a file and as a certificate, and that differs for each reference.
fn stand_in_for_config_map(from: &DataKeyReference) -> Vec<u8> {
    // A certificate's first byte is that of the digit 0.
    let body = BASE64.encode(format!("0{}/{}", from.name, from.key));
    format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n").into()
}
