//! The host's bundle of trusted certificate authorities, which the distribution's own tool builds from
//! files. Those files are managed paths.

use std::collections::BTreeSet;

use mco_crds::TrustStore;
use serde::{Deserialize, Serialize};

use super::item::Item;
use super::kind::{Kind, Moment, Planning};
use crate::checkpoint::checkpoint;
use crate::environment_file::read_os_release;
use crate::programs;
use crate::rootfs::Root;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trust {
    store: TrustStore,
    /// The certificates that the bundle must have, in PEM format.
    certificates: BTreeSet<String>,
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
        programs::run(root, self.store.update_command())?;
        checkpoint("updated the trusted CAs");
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
        }))
    }

    fn files(&self) -> Vec<String> {
        vec![self.store.bundle().to_owned()]
    }
}

impl Trust {
    fn find_in_bundle(&self, root: &Root) -> anyhow::Result<BTreeSet<String>> {
        let bundle = root.read_lossy(self.store.bundle())?.unwrap_or_default();
        let mut found = self.certificates.clone();
        found.retain(|certificate| bundle.contains(certificate.trim_end()));
        Ok(found)
    }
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
