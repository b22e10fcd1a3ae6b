//! Reads and checks the objects that say where images come from.

use std::collections::BTreeMap;

use mco_crds::diagnostic::quoted;
use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::{Diagnostic, FieldPath, Severity};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::scope;

pub(crate) const REGISTRY_KINDS: [Kind; 4] = [
    Kind::ImageContentSourcePolicy,
    Kind::ImageDigestMirrorSet,
    Kind::ImageTagMirrorSet,
    Kind::Image,
];

const ALLOW_SOURCE: &str = "AllowContactingSource";
const NEVER_SOURCE: &str = "NeverContactSource";

/// What all the objects say together.
#[derive(Default, PartialEq)]
pub(crate) struct RegistryInputs {
    pub(super) digest_mirrors: Vec<MirrorList>,
    pub(super) tag_mirrors: Vec<MirrorList>,
    pub(super) lists: RegistryLists,
    /// OpenShift rewrites `registries.conf` if there is a mirror set or a list of insecure
    /// registries, even an empty one.
    pub(super) always_rewrites_conf: bool,
}

/// The mirrors of one source, as one object gives them.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct MirrorList {
    pub(super) source: String,
    pub(super) mirrors: Vec<String>,
    mirror_source_policy: String,
}

impl MirrorList {
    pub(super) fn blocks_source(&self) -> bool {
        self.mirror_source_policy == NEVER_SOURCE
    }

    pub(super) fn has_real_mirror(&self) -> bool {
        self.mirrors.iter().any(|mirror| *mirror != self.source)
    }
}

/// The `spec.registrySources` of the Image config.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct RegistryLists {
    #[serde(rename = "allowedRegistries")]
    pub(super) allowed: Vec<String>,
    #[serde(rename = "blockedRegistries")]
    pub(super) blocked: Vec<String>,
    #[serde(rename = "insecureRegistries")]
    pub(super) insecure: Vec<String>,
    #[serde(rename = "containerRuntimeSearchRegistries")]
    pub(super) search: Vec<String>,
}

impl RegistryInputs {
    /// Reads the objects, and adds to `problems` what OpenShift would refuse in them.
    pub(crate) fn read(manifests: &Manifests, problems: &mut Vec<Problem>) -> Self {
        let mut reader = Reader {
            first_by_source: BTreeMap::new(),
            problems,
        };
        let mut inputs = Self::default();
        for object in manifests.of(Kind::ImageContentSourcePolicy) {
            inputs
                .digest_mirrors
                .extend(reader.mirror_lists(object, "repositoryDigestMirrors"));
        }
        for object in manifests.of(Kind::ImageDigestMirrorSet) {
            inputs
                .digest_mirrors
                .extend(reader.mirror_lists(object, "imageDigestMirrors"));
        }
        for object in manifests.of(Kind::ImageTagMirrorSet) {
            inputs
                .tag_mirrors
                .extend(reader.mirror_lists(object, "imageTagMirrors"));
        }
        let mut mirror_kinds = REGISTRY_KINDS
            .into_iter()
            .filter(|kind| *kind != Kind::Image);
        inputs.always_rewrites_conf = mirror_kinds.any(|kind| manifests.of(kind).next().is_some());

        if let Some(image) = manifests.get(Kind::Image, "cluster") {
            inputs.lists = reader.registry_lists(image);
            let insecure = &image.value["spec"]["registrySources"]["insecureRegistries"];
            inputs.always_rewrites_conf |= insecure.is_array();
        }
        inputs
    }
}

struct Reader<'a, 'p> {
    /// For each source, the first object that names it, and whether that blocks the source.
    first_by_source: BTreeMap<String, (&'a Object, bool)>,
    problems: &'p mut Vec<Problem>,
}

impl<'a> Reader<'a, '_> {
    fn mirror_lists(&mut self, object: &'a Object, key: &'static str) -> Vec<MirrorList> {
        let spec = object.spec();
        for other_key in spec.as_object().into_iter().flat_map(|spec| spec.keys()) {
            if other_key != key {
                let problem = "this key is unknown, and is ignored";
                let remedy = format!("write {key}");
                let keys = ["spec", other_key];
                self.problems
                    .push(object.problem(Severity::Warning, &keys, problem, &remedy));
            }
        }

        let field = FieldPath::spec().key(key);
        let mut lists: Vec<MirrorList> = self.parse(object, &spec[key], &field);
        for (index, list) in lists.iter_mut().enumerate() {
            // The older kind has no such field, so the API server drops it.
            if object.kind == Kind::ImageContentSourcePolicy {
                list.mirror_source_policy.clear();
            }
            let field = field.index(index, None);
            self.check_names(object, list, &field);
            self.check_source_policy(object, list, &field.key("mirrorSourcePolicy"));
        }
        lists
    }

    fn check_names(&mut self, object: &Object, list: &MirrorList, field: &FieldPath) {
        if !scope::is_valid_source(&list.source) {
            let problem = format!("{} is not a registry or a repository", quoted(&list.source));
            let remedy = "write host[:port][/repository] or *.domain, with no scheme and no tag";
            self.error(object, field.key("source"), problem, remedy);
        }
        for (index, mirror) in list.mirrors.iter().enumerate() {
            if !scope::is_valid_mirror(mirror) {
                let problem = format!("{} is not a registry or a repository", quoted(mirror));
                let remedy = "write host[:port][/repository], with no scheme, tag or wildcard";
                self.error(
                    object,
                    field.key("mirrors").index(index, None),
                    problem,
                    remedy,
                );
            }
        }
    }

    fn check_source_policy(&mut self, object: &'a Object, list: &MirrorList, field: &FieldPath) {
        let source = quoted(&list.source);
        if !["", ALLOW_SOURCE, NEVER_SOURCE].contains(&list.mirror_source_policy.as_str()) {
            let remedy = format!("write {ALLOW_SOURCE} or {NEVER_SOURCE}");
            return self.error(
                object,
                field.clone(),
                "this policy is unknown".into(),
                &remedy,
            );
        }
        if list.blocks_source() && list.mirrors.contains(&list.source) {
            let problem = format!("{source} may never be contacted, and is among its own mirrors");
            self.error(object, field.clone(), problem, "remove it from the mirrors");
        }

        let entry = self.first_by_source.entry(list.source.clone());
        let (first, first_blocks) = *entry.or_insert((object, list.blocks_source()));
        if first_blocks != list.blocks_source() {
            let problem = format!("{} has another policy for {source}", first.label());
            let remedy = format!("use one policy for each source; the default is {ALLOW_SOURCE}");
            self.error(object, field.clone(), problem, &remedy);
        }
    }

    fn registry_lists(&mut self, image: &Object) -> RegistryLists {
        let field = FieldPath::spec().key("registrySources");
        let lists: RegistryLists = self.parse(image, &image.spec()["registrySources"], &field);

        if !lists.allowed.is_empty() && !lists.blocked.is_empty() {
            let problem = "it has both allowed and blocked registries".to_owned();
            self.error(image, field.clone(), problem, "keep one of the two lists");
        }
        for (key, scopes) in [
            ("allowedRegistries", &lists.allowed),
            ("blockedRegistries", &lists.blocked),
            ("insecureRegistries", &lists.insecure),
        ] {
            for (index, scope) in scopes.iter().enumerate() {
                if !scope::is_valid_in_list(scope) {
                    let problem = format!("{} is not a valid scope", quoted(scope));
                    let remedy = "write a registry or a repository, or *.domain with no path";
                    self.error(image, field.key(key).index(index, None), problem, remedy);
                }
            }
        }
        lists
    }

    fn parse<T>(&mut self, object: &Object, value: &Value, field: &FieldPath) -> T
    where
        T: DeserializeOwned + Default,
    {
        match Option::<T>::deserialize(value) {
            Ok(parsed) => parsed.unwrap_or_default(),
            Err(error) => {
                let problem = format!("it cannot be read ({error})");
                self.error(object, field.clone(), problem, "correct its type");
                T::default()
            }
        }
    }

    fn error(&mut self, object: &Object, field: FieldPath, problem: String, remedy: &str) {
        let mut diagnostic = Diagnostic::of_pool(Severity::Error, problem, remedy);
        diagnostic.field = field;
        self.problems.push(Problem::of(&diagnostic, object));
    }
}
