//! What the spec asks for, and whether it is valid.

use std::fmt;

use mco_crds::{ClusterVersionSpec, ConditionalUpdate, Release};
use uuid::{Uuid, Variant};

use super::record::Record;

/// A release that is asked for and is not the target.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub(crate) image: String,
    /// What the image must hold; empty for whatever it does.
    pub(crate) version: String,
    pub(crate) force: bool,
}

impl Request {
    pub(super) fn for_image(image: &str) -> Self {
        Self {
            image: image.into(),
            version: String::new(),
            force: false,
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version={:?} image={:?}", self.version, self.image)
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Asked {
    Nothing,
    Release(Request),
    /// The field, and what is wrong with it.
    Invalid(String),
    /// A version that is not among the updates.
    Unlisted(String),
    /// Such a version, before the graph has answered.
    Undecided,
}

impl Asked {
    pub(super) fn unless_waiting_for_graph(self, graph_is_known: bool) -> Self {
        match self {
            Self::Unlisted(fault) if graph_is_known => Self::Invalid(fault),
            Self::Unlisted(_) => Self::Undecided,
            other => other,
        }
    }
}

pub(super) fn asked(
    spec: &ClusterVersionSpec,
    record: &Record,
    available: Option<&[Release]>,
    conditional: &[ConditionalUpdate],
) -> Asked {
    let (Some(update), desired) = (&spec.desired_update, record.desired()) else {
        return Asked::Nothing;
    };
    let fault = |problem: &str| invalid("desiredUpdate.version", &update.version, problem);
    let request = |image: &str, version: &str| match image == desired.image {
        true => Asked::Nothing,
        false => Asked::Release(Request {
            image: image.into(),
            version: version.into(),
            force: update.force,
        }),
    };
    if update.version.is_empty() && update.image.is_empty() {
        return Asked::Invalid(
            "spec.desiredUpdate: Required value: must specify architecture, version, or image"
                .into(),
        );
    } else if !update.version.is_empty() && update.version.parse::<semver::Version>().is_err() {
        return Asked::Invalid(fault("must be a semantic version (1.2.3[-...])"));
    } else if !update.image.is_empty() {
        return request(&update.image, &update.version);
    }

    let to_multi = moves_to_multi(spec, desired);
    if !to_multi && update.version == desired.version {
        return Asked::Nothing;
    }
    let version = if to_multi {
        &desired.version
    } else {
        &update.version
    };
    match available
        .unwrap_or_default()
        .iter()
        .filter(|release| release.version == *version)
        .collect::<Vec<_>>()[..]
    {
        [release] => request(&release.image, version),
        [] => {
            let risky = conditional
                .iter()
                .find(|update| update.release.version == *version);
            let past = record
                .history()
                .iter()
                .find(|entry| entry.version == *version && !to_multi);
            let remedy = match (risky, past) {
                (Some(risky), _) => {
                    format!(
                        "it has known risks; to take them, ask for the image {}",
                        risky.release.image
                    )
                }
                (None, Some(past)) => format!("to go back to it, ask for the image {}", past.image),
                (None, None) => {
                    "choose one that `oc adm upgrade` lists, or ask for its image".into()
                }
            };
            Asked::Unlisted(fault(&format!(
                "when image is empty the update must be an available update; {remedy}"
            )))
        }
        _ => Asked::Invalid(fault(
            "there are multiple possible payloads for this version, specify the exact image",
        )),
    }
}

pub(super) fn moves_to_multi(spec: &ClusterVersionSpec, desired: &Release) -> bool {
    desired.architecture != Release::MULTI
        && spec
            .desired_update
            .as_ref()
            .is_some_and(|update| update.architecture == Release::MULTI)
}

pub(super) fn faults_in_settings(spec: &ClusterVersionSpec) -> impl Iterator<Item = String> {
    [upstream_fault(spec), id_fault(spec)].into_iter().flatten()
}

pub(super) fn upstream_fault(spec: &ClusterVersionSpec) -> Option<String> {
    let is_url = |uri: http::Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    let is_valid = spec.upstream.is_empty() || spec.upstream.parse().is_ok_and(is_url);
    (!is_valid).then(|| invalid("upstream", &spec.upstream, "must be a valid URL or empty"))
}

pub(super) fn id_fault(spec: &ClusterVersionSpec) -> Option<String> {
    let problem = match Uuid::parse_str(&spec.cluster_id)
        .ok()
        .filter(|id| id.get_variant() == Variant::RFC4122)
    {
        _ if spec.cluster_id.is_empty() => return None,
        None => "must be an RFC4122-variant UUID",
        Some(id) if id.get_version_num() != 4 => "must be a version-4 UUID",
        Some(_) => return None,
    };
    Some(invalid("clusterID", &spec.cluster_id, problem))
}

fn invalid(field: &str, value: &str, problem: &str) -> String {
    format!("spec.{field}: Invalid value: {value:?}: {problem}")
}
