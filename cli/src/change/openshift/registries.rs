//! Generates the one MachineConfig that OpenShift makes of all mirror sets and the Image config.
//!
//! The result depends on every such object in the cluster. To be sure that none is missing, the
//! file that the cluster has now is first worked out from the objects that were read.

use mco_crds::names::{self, MASTER, WORKER, label};
use mco_manifests::{Kind, Object};
use mco_render::Item;
use serde_json::Value;

use super::ONLY_NAME;
use super::files::GeneratedFiles;
use crate::change::reaction::Reaction;
use crate::change::request::Edit;
use crate::openshift::registries::{
    POLICY_JSON, REGISTRIES_CONF, REGISTRY_KINDS, RegistriesConf, RegistryInputs,
    SEARCH_REGISTRIES_CONF,
};
use crate::openshift::{Behavior, Version};
use crate::snapshot::Snapshot;

const USUAL_RELEASE_REPOSITORY: &str = "quay.io/openshift-release-dev/ocp-release";

/// A change to the objects that say where images come from.
struct RegistryChange<'a> {
    old: RegistryInputs,
    new: RegistryInputs,
    /// The objects that the user has changed. There is at least one.
    causes: Vec<&'a Object>,
    /// A dump may lack the Image config, although every cluster has one.
    knows_old_image_config: bool,
    knows_new_image_config: bool,
    release_repository: String,
    version: Version,
}

/// Why a pool's files cannot be worked out.
enum Obstacle {
    /// The cluster's file has entries that none of the objects accounts for.
    UnknownObjects,
    /// OpenShift would fail, for this reason.
    Refused(String),
}

#[derive(PartialEq)]
enum NewContents {
    Known,
    Unknown,
}

impl Reaction<'_> {
    pub(super) fn regenerate_registries(&mut self, version: Version) {
        let mut causes = Vec::new();
        for edit in self.edits {
            if REGISTRY_KINDS.contains(&edit.kind()) && self.changes_registries(edit, version) {
                causes.push(&edit.manifest);
            }
        }
        if causes.is_empty() {
            return;
        }

        let problems_so_far = self.problems.len();
        let change = RegistryChange {
            old: RegistryInputs::read(&self.before.manifests, &mut Vec::new()),
            new: RegistryInputs::read(&self.after.manifests, self.problems),
            causes,
            knows_old_image_config: self.before.manifests.get(Kind::Image, ONLY_NAME).is_some(),
            knows_new_image_config: self.after.manifests.get(Kind::Image, ONLY_NAME).is_some(),
            release_repository: release_repository(self.after),
            version,
        };
        if self.problems[problems_so_far..]
            .iter()
            .any(|problem| problem.is_error())
        {
            return;
        }

        for pool in self
            .existing_pools()
            .iter()
            .filter(|pool| is_built_in(pool))
        {
            if let Err(obstacle) = self.write_registries(&pool.name, &change) {
                return self.report_obstacle(&obstacle, &change);
            }
        }
    }

    fn changes_registries(&mut self, edit: &Edit, version: Version) -> bool {
        let object = &edit.manifest;
        match object.kind {
            Kind::Image if object.name != ONLY_NAME => false,
            Kind::Image if edit.new.is_none() => {
                let reason =
                    "OpenShift needs this object, and stops updating registries without it";
                self.consequences
                    .mark_not_previewed(object, reason, "empty its spec instead");
                false
            }
            Kind::Image => {
                if edit.changes("additionalTrustedCA") {
                    let reason = "nodes get its certificates at once, and not through a rollout";
                    self.consequences.mark_not_previewed(
                        object,
                        reason,
                        "expect no drain and no reboot",
                    );
                }
                edit.old.is_none() || edit.changes("registrySources")
            }
            Kind::ImageContentSourcePolicy => true,
            _ if version.has(Behavior::ReadsMirrorSets) || edit.new.is_none() => true,
            _ => {
                let problem = format!("OpenShift {version} does not read this kind");
                self.error(
                    object,
                    &["kind"],
                    &problem,
                    "write an ImageContentSourcePolicy",
                );
                false
            }
        }
    }

    fn write_registries(&mut self, pool: &str, change: &RegistryChange) -> Result<(), Obstacle> {
        let name = format!("99-{pool}-generated-registries");
        let snapshot = self.after.clone();
        let mut files = GeneratedFiles::new(&snapshot, vec![&name]);
        files.keep_all_but(&[REGISTRIES_CONF, SEARCH_REGISTRIES_CONF, POLICY_JSON]);

        let template = snapshot.file_in(&format!("01-{pool}-container-runtime"), REGISTRIES_CONF);
        let template = template.and_then(|bytes| RegistriesConf::parse(&bytes));
        let stored = snapshot.file_in(&name, REGISTRIES_CONF);
        let conf = change.registries_conf(template, stored.as_deref())?;
        add_conf(&mut files, REGISTRIES_CONF, conf, change.version);

        let mut policy = NewContents::Known;
        if change.knows_new_image_config {
            add_conf(
                &mut files,
                SEARCH_REGISTRIES_CONF,
                change.new.search_registries_conf(),
                change.version,
            );
            let stored = snapshot.file_in(&name, POLICY_JSON);
            policy = change.add_policy(&mut files, stored.as_deref());
        } else {
            files.keep(SEARCH_REGISTRIES_CONF);
            files.keep(POLICY_JSON);
        }

        self.write_config(&name, pool, files.into_ignition(), change.causes[0]);
        for cause in &change.causes {
            self.add_cause(&name, cause);
            if policy == NewContents::Unknown && cause.kind == Kind::Image {
                self.add_effect(pool, &Item::Path(POLICY_JSON.into()), cause);
            }
        }
        Ok(())
    }

    fn report_obstacle(&mut self, obstacle: &Obstacle, change: &RegistryChange) {
        for cause in &change.causes {
            match obstacle {
                Obstacle::Refused(problem) => self.error(cause, &[], problem, "remove one of them"),
                Obstacle::UnknownObjects => self.consequences.mark_not_previewed(
                    cause,
                    "the cluster's registries.conf does not follow from the objects that were read",
                    "add idms, itms, imagecontentsourcepolicy and image.config to the dump, or to \
                     your rights",
                ),
            }
        }
    }
}

impl RegistryChange<'_> {
    /// The new `registries.conf`, or `None` if the template's is used.
    fn registries_conf(
        &self,
        template: Option<RegistriesConf>,
        stored: Option<&[u8]>,
    ) -> Result<Option<RegistriesConf>, Obstacle> {
        let template = template.unwrap_or_else(RegistriesConf::usual_template);
        let conf_of = |inputs: &RegistryInputs| {
            inputs.registries_conf(&template, &self.release_repository, self.version)
        };
        let new = conf_of(&self.new).map_err(|error| Obstacle::Refused(error.to_string()))?;

        let Some(stored) = stored else {
            return Ok(new);
        };
        let stored = RegistriesConf::parse(stored);
        let follows_from_objects =
            stored == conf_of(&self.old).unwrap_or_default() || stored == new;
        if stored.is_none() || !follows_from_objects {
            return Err(Obstacle::UnknownObjects);
        }
        Ok(new)
    }

    /// Adds `policy.json`, whose new contents are unknown if the stored file has more in it than
    /// the Image config says, as it does with policies for signatures.
    fn add_policy(&self, files: &mut GeneratedFiles, stored: Option<&[u8]>) -> NewContents {
        let old = self.old.policy_json(&self.release_repository);
        let new = self.new.policy_json(&self.release_repository);
        let stored: Option<Value> =
            stored.map(|bytes| serde_json::from_slice(bytes).unwrap_or_default());

        if stored == new || (self.knows_old_image_config && old == new) {
            files.keep(POLICY_JSON);
            return NewContents::Known;
        }
        if stored != old {
            files.keep(POLICY_JSON);
            return NewContents::Unknown;
        }
        if let Some(policy) = new {
            files.add_exactly(POLICY_JSON, &format!("{policy:#}"));
        }
        NewContents::Known
    }
}

fn add_conf(
    files: &mut GeneratedFiles,
    path: &str,
    conf: Option<RegistriesConf>,
    version: Version,
) {
    if let Some(conf) = conf {
        let says_the_same = |stored: &[u8]| RegistriesConf::parse(stored).as_ref() == Some(&conf);
        files.add(path, &conf.to_text(version), says_the_same);
    }
}

/// Custom pools inherit the MachineConfig of `worker`.
fn is_built_in(pool: &Object) -> bool {
    let labels = pool.metadata().labels.unwrap_or_default();
    labels.contains_key(label::BUILT_IN) || [MASTER, WORKER].contains(&pool.name.as_str())
}

/// The repository that the cluster's own release comes from.
fn release_repository(snapshot: &Snapshot) -> String {
    let cluster_version = snapshot
        .manifests
        .get(Kind::ClusterVersion, names::CLUSTER_VERSION);
    let desired =
        cluster_version.and_then(|object| object.value["status"]["desired"]["image"].as_str());
    let configured = snapshot
        .controller_config()
        .and_then(|object| object.value["spec"]["releaseImage"].as_str());
    let image = desired.or(configured).unwrap_or(USUAL_RELEASE_REPOSITORY);

    let without_digest = image.split('@').next().unwrap_or_default();
    match without_digest.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => repository.to_owned(),
        _ => without_digest.to_owned(),
    }
}
