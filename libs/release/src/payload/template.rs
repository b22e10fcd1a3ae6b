//! The few Go template expressions that the files in `manifests/` may use.

use std::collections::BTreeMap;

use anyhow::Context;

use super::manifest::PROFILE;

pub(super) fn render(
    mut text: &str,
    image: &str,
    images: &BTreeMap<String, String>,
) -> anyhow::Result<String> {
    let mut rendered = String::new();
    while let Some((before, rest)) = text.split_once("{{") {
        let (expression, after) = rest
            .split_once("}}")
            .context("a {{ is never closed; close it with }}")?;
        let value = match expression.split_whitespace().collect::<Vec<_>>()[..] {
            [".ReleaseImage"] => Some(image),
            [".ClusterProfile"] => Some(PROFILE),
            ["index", ".Images", name] => images.get(name.trim_matches('"')).map(String::as_str),
            [field] => field
                .strip_prefix(".Images.")
                .and_then(|name| images.get(name))
                .map(String::as_str),
            _ => None,
        };
        let value = value.with_context(|| {
            format!(
                "{{{{{expression:.80}}}}} has no value; use .ReleaseImage, .ClusterProfile, or index .Images with a name \
                 from image-references"
            )
        })?;
        rendered.extend([before, value]);
        anyhow::ensure!(
            rendered.len() as u64 <= crate::image::contents::LIMIT,
            "it expands too far; split it"
        );
        text = after;
    }
    Ok(rendered + text)
}
