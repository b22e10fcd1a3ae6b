//! The host's bundle of trusted certificate authorities, which the distribution's own tool builds from
//! files. Those files are managed paths.

use std::collections::BTreeSet;

use mco_crds::TrustStore;
use mco_render::node_config::CERTIFICATE_PREFIX;
use serde::{Deserialize, Serialize};

use super::item::Item;
use super::kind::{Kind, Moment, Planning};
use crate::checkpoint::checkpoint;
use crate::environment_file::read_os_release;
use crate::programs;
use crate::rootfs::{FsObject, Root, sha256};

const DEBIAN_LINK_DIRECTORY: &str = "/etc/ssl/certs";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Trust {
    store: TrustStore,
    /// The certificates that the bundle must have, in PEM format.
    certificates: BTreeSet<String>,
    /// The names of the CAs. Their files are named after them, so another name needs the tool too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    names: BTreeSet<String>,
    /// In an undo, the hash that the bundle had before the update.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    earlier_bundle: Option<String>,
}

impl Kind for Trust {
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let authorities = planning.new.node_items().trusted_cas.values();
        let certificates = BTreeSet::from_iter(authorities.flat_map(|ca| ca.certificates.clone()));
        if certificates.is_empty() {
            return Ok(Vec::new());
        }
        // A host that runs anything is refused when its files are laid out.
        let Some(store) = planning.facts.trust_store else {
            let warning = "trusted CAs are only written, because this host has no trust tool";
            planning.warnings.push(warning.to_owned());
            return Ok(Vec::new());
        };
        Ok(vec![Item::Trust(Self {
            store,
            certificates,
            names: planning
                .new
                .node_items()
                .trusted_cas
                .keys()
                .cloned()
                .collect(),
            earlier_bundle: None,
        })])
    }

    fn name(&self) -> String {
        "the bundle of trusted CAs".to_owned()
    }

    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::AfterFiles
    }

    /// The tool runs even if the bundle has these certificates, since it may have others to drop.
    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        if let Err(error) = programs::run(root, self.store.update_command()) {
            // A tool that fails, as on a full disk, fails again in the undo of what it did not do.
            if self.earlier_bundle != Some(self.hash_bundle(root)?) {
                return Err(error);
            }
        }
        checkpoint("updated the trusted CAs");
        if self.store == TrustStore::Debian {
            remove_dead_links(root)?;
        }
        Ok(())
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let missing = self.certificates.len() - self.find_in_bundle(root)?.len();
        let bundle = self.store.bundle();
        Ok((missing > 0)
            .then(|| format!("{bundle:?} lacks {missing} of the trusted CAs' certificates")))
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        Ok(Item::Trust(Self {
            store: self.store,
            certificates: self.find_in_bundle(root)?,
            names: BTreeSet::new(),
            earlier_bundle: Some(self.hash_bundle(root)?),
        }))
    }

    fn files(&self) -> Vec<String> {
        vec![self.store.bundle().to_owned()]
    }
}

impl Trust {
    fn hash_bundle(&self, root: &Root) -> anyhow::Result<String> {
        let bundle = root.read_lossy(self.store.bundle())?.unwrap_or_default();
        Ok(sha256(bundle.as_bytes())?)
    }

    fn find_in_bundle(&self, root: &Root) -> anyhow::Result<BTreeSet<String>> {
        let bundle = root.read_lossy(self.store.bundle())?.unwrap_or_default();
        let mut found = self.certificates.clone();
        found.retain(|certificate| bundle.contains(certificate.trim_end()));
        Ok(found)
    }
}

/// Debian's tool links to each certificate, and leaves the links when a local certificate goes.
fn remove_dead_links(root: &Root) -> anyhow::Result<()> {
    for link in root.children(DEBIAN_LINK_DIRECTORY)? {
        if root.exists(&link) {
            continue;
        }
        let object = root.inspect(&link)?;
        let target = object.as_ref().and_then(FsObject::symlink_target);
        let target_name = target.and_then(|target| target.rsplit('/').next());
        if target_name.is_some_and(|name| name.starts_with(CERTIFICATE_PREFIX)) {
            root.remove(&link)?;
        }
    }
    Ok(())
}

/// Two tools serve five families of distributions, whose directories tell them apart.
pub(crate) fn find_trust_store(root: &Root) -> Option<TrustStore> {
    let has_tool = |store: TrustStore| programs::is_installed(root, store.update_command()[0]);
    for store in [TrustStore::Fedora, TrustStore::Arch, TrustStore::Suse] {
        if has_tool(store) && root.exists(store.anchor_directory()) {
            return Some(store);
        }
    }
    let is_flatcar = read_os_release(root)
        .get("ID")
        .is_some_and(|id| id == "flatcar");
    let store = if is_flatcar {
        TrustStore::Flatcar
    } else {
        TrustStore::Debian
    };
    has_tool(store).then_some(store)
}
