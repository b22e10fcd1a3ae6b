//! Describes a release, as text and as JSON.

use std::collections::BTreeMap;

use mco_crds::text::counted;
use mco_release::{Action, Manifest, Payload};
use serde::Serialize;

use crate::output::style::PLAIN;
use crate::output::{Page, Table};

/// An object of a release, and what the operator does with it.
struct ReleaseObject<'a> {
    manifest: &'a Manifest,
    handling: Handling,
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
enum Handling {
    /// The object is created or updated.
    Apply,
    /// The object is created if it is missing, and is never updated.
    CreateOnly,
    /// The object is deleted.
    Delete,
    /// The object is a ClusterOperator, which is waited for and not applied.
    Wait,
    /// The operator ignores the object.
    LeftOut,
}

fn release_objects(payload: &Payload) -> Vec<ReleaseObject<'_>> {
    let mut objects = Vec::new();
    for manifest in &payload.manifests {
        let handling = match manifest.action {
            Action::Delete => Handling::Delete,
            _ if manifest.is_awaited_operator() => Handling::Wait,
            Action::CreateOnly => Handling::CreateOnly,
            Action::Apply => Handling::Apply,
        };
        objects.push(ReleaseObject { manifest, handling });
    }
    for manifest in &payload.left_out {
        let handling = Handling::LeftOut;
        objects.push(ReleaseObject { manifest, handling });
    }
    objects
}

pub(super) fn print_summary(page: &mut Page, payload: &Payload, architectures: &[String]) {
    print_overview(page, payload, architectures);
    print_component_images(page, payload);
    print_objects(page, payload);
}

fn print_overview(page: &mut Page, payload: &Payload, architectures: &[String]) {
    let release = &payload.release;
    let rows: [[&str; 2]; _] = [
        ["Version:", &release.version],
        ["Image:", &release.image],
        ["Architectures:", &architectures.join(", ")],
        ["URL:", &release.url],
        ["Contents:", &counted(payload.manifests.len(), "object")],
    ];

    let mut table = Table::new();
    for [label, value] in rows {
        if !value.is_empty() {
            table.add_row(PLAIN, [label, value]);
        }
    }
    table.print(page, "");
}

fn print_component_images(page: &mut Page, payload: &Payload) {
    if payload.images.is_empty() {
        return;
    }

    let mut table = Table::with_header(["COMPONENT", "IMAGE"]);
    for (component, image) in &payload.images {
        table.add_row(PLAIN, [component, image]);
    }
    page.blank_line();
    table.print(page, "");
}

fn print_objects(page: &mut Page, payload: &Payload) {
    let objects = release_objects(payload);
    if objects.is_empty() {
        return;
    }

    let mut table = Table::with_header(["FILE", "OBJECT", "ACTION"]);
    for ReleaseObject { manifest, handling } in objects {
        let identity = manifest.identity.to_string();
        table.add_row(PLAIN, [&manifest.file, &identity, handling.into()]);
    }
    page.blank_line();
    table.print(page, "");
}

#[derive(Serialize)]
pub(super) struct ReleaseJson<'a> {
    version: &'a str,
    image: &'a str,
    architectures: &'a [String],
    url: &'a str,
    images: &'a BTreeMap<String, String>,
    objects: Vec<ObjectJson<'a>>,
}

impl<'a> ReleaseJson<'a> {
    pub(super) fn new(payload: &'a Payload, image: &'a str, architectures: &'a [String]) -> Self {
        let objects = release_objects(payload).into_iter().map(ObjectJson::new);
        Self {
            version: &payload.release.version,
            image,
            architectures,
            url: &payload.release.url,
            images: &payload.images,
            objects: objects.collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectJson<'a> {
    file: &'a str,
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    action: &'static str,
}

impl<'a> ObjectJson<'a> {
    fn new(object: ReleaseObject<'a>) -> Self {
        let manifest = object.manifest;
        Self {
            file: &manifest.file,
            api_version: &manifest.api_version,
            kind: &manifest.identity.kind,
            namespace: &manifest.identity.namespace,
            name: &manifest.identity.name,
            action: object.handling.into(),
        }
    }
}
