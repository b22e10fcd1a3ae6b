//! Fills in the few Go template expressions that the files in `manifests/` may use.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};

use super::manifest::CLUSTER_PROFILE;
use crate::contents::MAX_CONTENTS_BYTES;

/// The values that a template can refer to.
pub(super) struct TemplateValues<'a> {
    pub(super) release_image: &'a str,
    /// The images of the components, by name.
    pub(super) images: &'a BTreeMap<String, String>,
}

impl TemplateValues<'_> {
    /// The value of the expression between a pair of double braces.
    fn evaluate(&self, expression: &str) -> Option<&str> {
        let words: Vec<&str> = expression.split_whitespace().collect();
        match words[..] {
            [".ReleaseImage"] => Some(self.release_image),
            [".ClusterProfile"] => Some(CLUSTER_PROFILE),
            ["index", ".Images", quoted_name] => self.image(quoted_name.trim_matches('"')),
            [field] => self.image(field.strip_prefix(".Images.")?),
            _ => None,
        }
    }

    fn image(&self, component: &str) -> Option<&str> {
        self.images.get(component).map(String::as_str)
    }
}

pub(super) fn render(template: &str, values: &TemplateValues) -> anyhow::Result<String> {
    let mut rendered = String::new();
    let mut rest = template;

    while let Some((literal, after_opening)) = rest.split_once("{{") {
        let Some((expression, after_closing)) = after_opening.split_once("}}") else {
            bail!("a {{{{ is never closed; close it with }}}}");
        };
        let Some(value) = values.evaluate(expression) else {
            bail!(
                "{{{{{expression:.80}}}}} has no value; use .ReleaseImage, .ClusterProfile, \
                 or index .Images with a name from image-references"
            );
        };

        rendered.push_str(literal);
        rendered.push_str(value);
        ensure!(
            rendered.len() as u64 <= MAX_CONTENTS_BYTES,
            "it expands too far; split it"
        );
        rest = after_closing;
    }

    rendered.push_str(rest);
    Ok(rendered)
}
