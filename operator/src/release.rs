//! The versions and the image of this operator, and the flags that set them.

use clap::Args;

/// The release that this operator belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Release {
    /// The version of the binary. The version gate compares it with the controller's.
    pub(crate) build_version: String,
    /// The version that the ClusterOperator reports. It comes from `--payload-version` or the
    /// environment, and is never read from the ClusterVersion. "Payload" is upstream's word for a
    /// release.
    pub(crate) payload_version: String,
    /// The operator's own image, or empty if it was not given.
    pub(crate) image: String,
}

#[derive(Args)]
pub(crate) struct ReleaseArgs {
    /// The version to report once the required pools run it [default: the build version]
    #[arg(long, env = "RELEASE_VERSION", value_name = "VERSION")]
    payload_version: Option<String>,
    /// This operator's own image. It is reported as operator-image, and templates can use it
    #[arg(long, value_name = "IMAGE")]
    operator_image: Option<String>,
}

impl ReleaseArgs {
    /// Fills in the defaults. An empty payload version counts as unset.
    pub(crate) fn resolve(self, build_version: &str) -> Release {
        let payload_version = match self.payload_version {
            Some(version) if !version.is_empty() => version,
            _ => build_version.into(),
        };
        Release {
            build_version: build_version.into(),
            payload_version,
            image: self.operator_image.unwrap_or_default(),
        }
    }
}
