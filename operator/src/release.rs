//! The versions that this operator stands for.

use clap::Args;

#[derive(Args)]
pub(crate) struct ReleaseArgs {
    /// The version to report once the required pools run it [default: the build version]
    #[arg(long, env = "RELEASE_VERSION", value_name = "VERSION")]
    payload_version: Option<String>,
    /// This operator's own image, reported as operator-image and offered to templates
    #[arg(long, value_name = "IMAGE")]
    operator_image: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Release {
    /// What the version gate compares.
    pub(crate) build_version: String,
    /// What the ClusterOperator reports.
    pub(crate) payload_version: String,
    pub(crate) image: String,
}

impl ReleaseArgs {
    pub(crate) fn resolve(self, build_version: &str) -> Release {
        Release {
            build_version: build_version.into(),
            payload_version: self
                .payload_version
                .filter(|version| !version.is_empty())
                .unwrap_or(build_version.into()),
            image: self.operator_image.unwrap_or_default(),
        }
    }
}
