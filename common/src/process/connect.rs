//! From flags and the environment to a client.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use crate::Cluster;

/// The connection of the program `name`.
///
/// `~/.kube/config` is never read unasked: these programs reboot nodes, and must not do so by accident.
pub(super) async fn connect(
    kubeconfig: Option<&Path>,
    name: &'static str,
    version: &str,
) -> anyhow::Result<Cluster> {
    // Named, so that a dependency that brings a second provider cannot make building the client panic.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, and the alternative needs a far heavier build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut config = match kubeconfig {
        Some(path) => from_file(Kubeconfig::read_from(path))
            .await
            .with_context(|| format!("mend --kubeconfig {path:?}"))?,
        None if let Ok(config) = Config::incluster() => config,
        None => match Kubeconfig::from_env().transpose() {
            Some(file) => from_file(file)
                .await
                .context("mend the file in KUBECONFIG")?,
            None => bail!(
                "not running in a cluster, and no kubeconfig was given; pass --kubeconfig or set KUBECONFIG"
            ),
        },
    };
    // The client's own retries have no overall deadline, and would stall lease renewals.
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(5));
    config.headers.push((
        http::header::USER_AGENT,
        format!("{name}/{version}")
            .try_into()
            .context("the build version is not plain text")?,
    ));
    Cluster::new(config, name).context("mend the kubeconfig's certificates or credentials")
}

async fn from_file(
    file: Result<Kubeconfig, kube::config::KubeconfigError>,
) -> anyhow::Result<Config> {
    use kube::config::KubeconfigError::{Parse, ReadConfig};
    match file {
        Ok(file) => Ok(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?),
        Err(ReadConfig(error, _)) => Err(error.into()),
        // The parser's message quotes the file, which holds credentials.
        Err(Parse(_)) => bail!("it is not a valid kubeconfig"),
        Err(error) => Err(error.into()),
    }
}
