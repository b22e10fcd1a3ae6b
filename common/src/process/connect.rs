//! Builds the client from the flags and the environment.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use crate::api::cluster::Cluster;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Builds the client of the program `name`. No request is sent yet.
pub(super) async fn connect(
    kubeconfig: Option<&Path>,
    name: &'static str,
    version: &str,
) -> anyhow::Result<Cluster> {
    install_crypto_provider();
    let mut config = find_config(kubeconfig).await?;

    // The client's own retries have no overall deadline, so they would stall renewals of the Lease.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let user_agent = HeaderValue::try_from(format!("{name}/{version}"))
        .context("the build version is not plain text")?;
    config.headers.push((USER_AGENT, user_agent));

    Cluster::new(config, name).context("mend the kubeconfig's certificates or credentials")
}

/// Chooses the TLS provider explicitly.
///
/// Otherwise rustls would panic while the client is built, as soon as any dependency brings in a
/// second provider.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, and the alternative needs a far heavier build"
)]
fn install_crypto_provider() {
    // This fails only if a provider is installed already, which serves as well.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Takes the first of `--kubeconfig`, the pod's service account and `$KUBECONFIG`.
///
/// Unlike kubectl, this never falls back to `~/.kube/config`. These programs reboot nodes, so they
/// must not reach a cluster by accident.
async fn find_config(kubeconfig_flag: Option<&Path>) -> anyhow::Result<Config> {
    if let Some(path) = kubeconfig_flag {
        return config_from_file(Kubeconfig::read_from(path))
            .await
            .with_context(|| format!("mend --kubeconfig {path:?}"));
    }

    if let Ok(config) = Config::incluster() {
        return Ok(config);
    }

    let Some(file) = Kubeconfig::from_env().transpose() else {
        bail!(
            "not running in a cluster, and no kubeconfig was given; pass --kubeconfig or set \
             KUBECONFIG"
        );
    };
    config_from_file(file)
        .await
        .context("mend the file in KUBECONFIG")
}

/// Turns the result of reading a kubeconfig into a config, or into an error that is safe to log.
async fn config_from_file(file: Result<Kubeconfig, KubeconfigError>) -> anyhow::Result<Config> {
    let kubeconfig = match file {
        Ok(kubeconfig) => kubeconfig,
        Err(KubeconfigError::ReadConfig(io_error, _path)) => return Err(io_error.into()),
        // The parser's message quotes the file, which holds credentials.
        Err(KubeconfigError::Parse(_)) => bail!("it is not a valid kubeconfig"),
        Err(error) => return Err(error.into()),
    };
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    Ok(config)
}
