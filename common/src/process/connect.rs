//! Builds the client from the flags and the environment.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::Config;
use kube::config::Kubeconfig;
use mco_kubeconfig::{ClientFactory, ServerAddress, read_file, read_from_env, select_context};

use crate::api::cluster::Cluster;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Builds the client of the program `name`. No request is sent yet.
///
/// In a pod, the client prefers the address that `direct_address` gives to that of the Service.
pub(super) async fn connect(
    kubeconfig: Option<&Path>,
    direct_address: impl FnOnce() -> Option<ServerAddress>,
    name: &'static str,
    version: &str,
) -> anyhow::Result<Cluster> {
    let user_agent = HeaderValue::try_from(format!("{name}/{version}"))
        .context("the build version is not plain text")?;
    let remedy = "mend the kubeconfig's certificates or credentials";

    let mut routes = Vec::new();
    for mut config in find_configs(kubeconfig, direct_address)? {
        // The client's own retries have no overall deadline, so they would stall renewals of the
        // Lease.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.headers.push((USER_AGENT, user_agent.clone()));
        routes.push(ClientFactory::new(config).await.context(remedy)?);
    }
    Cluster::new(routes, name).context(remedy)
}

/// Takes the first of `--kubeconfig`, the pod's service account and `$KUBECONFIG`. The result has
/// one config for each address of the API server, and is never empty.
///
/// Unlike kubectl, this never falls back to `~/.kube/config`. These programs reboot nodes, so they
/// must not reach a cluster by accident.
fn find_configs(
    kubeconfig_flag: Option<&Path>,
    direct_address: impl FnOnce() -> Option<ServerAddress>,
) -> anyhow::Result<Vec<Config>> {
    if let Some(path) = kubeconfig_flag {
        let config = current_context(read_file(path))
            .with_context(|| format!("mend --kubeconfig {path:?}"))?;
        return Ok(vec![config]);
    }

    if let Ok(service) = Config::incluster() {
        return Ok(match direct_address() {
            Some(address) => vec![address.redirect(&service), service],
            None => vec![service],
        });
    }

    let Some(file) = read_from_env() else {
        bail!(
            "not running in a cluster, and no kubeconfig was given; pass --kubeconfig or set \
             KUBECONFIG"
        );
    };
    let config = current_context(file).context("mend the file in KUBECONFIG")?;
    Ok(vec![config])
}

fn current_context(kubeconfig: anyhow::Result<Kubeconfig>) -> anyhow::Result<Config> {
    select_context(&kubeconfig?, None)
}
