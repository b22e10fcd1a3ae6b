//! Turns one context of a kubeconfig into kube's [`Config`].

use std::fs;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, Kubeconfig};
use mco_web::{parse_proxy, proxy_from_env};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// The settings of the context `name`, or else of the current context.
pub fn select_context(kubeconfig: &Kubeconfig, name: Option<&str>) -> anyhow::Result<Config> {
    let (context, cluster) = find_context(kubeconfig, name)?;

    // A context without a user is anonymous.
    let mut users = kubeconfig.auth_infos.iter();
    let entry = users.find(|entry| Some(&entry.name) == context.user.as_ref());
    let user = entry
        .and_then(|entry| entry.auth_info.clone())
        .unwrap_or_default();

    config_for(cluster.clone(), user)
        .with_context(|| format!("the kubeconfig's cluster {:?}", context.cluster))
}

/// The context `name`, or else the current context, with the cluster that it names.
pub(crate) fn find_context<'a>(
    kubeconfig: &'a Kubeconfig,
    name: Option<&str>,
) -> anyhow::Result<(&'a kube::config::Context, &'a Cluster)> {
    let name = name.filter(|name| !name.is_empty());
    let Some(name) = name.or(kubeconfig.current_context.as_deref()) else {
        bail!("no kubeconfig that sets a current-context was found");
    };
    let entry = kubeconfig.contexts.iter().find(|entry| entry.name == name);
    let Some(context) = entry.and_then(|entry| entry.context.as_ref()) else {
        bail!("the kubeconfig has no context {name:?}");
    };

    let cluster_name = &context.cluster;
    let entry = kubeconfig
        .clusters
        .iter()
        .find(|entry| entry.name == *cluster_name);
    let Some(cluster) = entry.and_then(|entry| entry.cluster.as_ref()) else {
        bail!("the kubeconfig has no cluster {cluster_name:?}, which the context {name:?} names");
    };
    Ok((context, cluster))
}

fn config_for(cluster: Cluster, mut user: AuthInfo) -> anyhow::Result<Config> {
    let mut server = cluster.server.clone().context("it has no server")?;
    // kubectl takes a bare `host:port` for plain HTTP, and does not log in there.
    if !server.contains("://") {
        server = format!("http://{server}");
        user = AuthInfo::default();
    }
    let url: Uri = server.parse().context("its server is not a URL")?;

    let authorities = read_data_or_file(
        "certificate-authority",
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    )?;

    let mut config = Config::new(url);
    config.proxy_url = match &cluster.proxy_url {
        // `NO_PROXY` does not apply to a proxy that the kubeconfig names.
        Some(address) => Some(parse_proxy(address).context("cannot use its proxy-url")?),
        None => proxy_from_env(&config.cluster_url)?,
    };
    config.root_cert = authorities.as_deref().map(parse_authorities).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = cluster.tls_server_name.clone();

    if let Some(plugin) = &mut user.exec
        && plugin.provide_cluster_info
    {
        plugin.cluster = Some(describe_for_plugin(cluster, authorities)?);
    }
    config.auth_info = user;
    Ok(config)
}

fn parse_authorities(pem: &[u8]) -> anyhow::Result<Vec<Vec<u8>>> {
    let mut certificates = Vec::new();
    for certificate in CertificateDer::pem_slice_iter(pem).flatten() {
        certificates.push(certificate.to_vec());
    }
    ensure!(
        !certificates.is_empty(),
        "its certificate-authority holds no certificate in PEM format"
    );
    Ok(certificates)
}

fn describe_for_plugin(
    mut cluster: Cluster,
    authorities: Option<Vec<u8>>,
) -> anyhow::Result<ExecAuthCluster> {
    // kube would read the authorities again, and more strictly.
    cluster.certificate_authority = None;
    cluster.certificate_authority_data = None;
    let mut description = ExecAuthCluster::try_from(&cluster)?;
    description.certificate_authority_data = authorities;
    Ok(description)
}

/// Reads the base64 in `<field>-data`, or else the file that `<field>` names.
pub(crate) fn read_data_or_file(
    field: &str,
    data: Option<&str>,
    path: Option<&str>,
) -> anyhow::Result<Option<Vec<u8>>> {
    if let Some(data) = data {
        // The program `base64` breaks its output into lines.
        let unbroken: String = data.split_whitespace().collect();
        let Ok(bytes) = BASE64_STANDARD.decode(unbroken) else {
            bail!("its {field}-data is not base64");
        };
        return Ok(Some(bytes));
    }
    let Some(path) = path else {
        return Ok(None);
    };
    let bytes = fs::read(path).with_context(|| format!("cannot read its {field} {path:?}"))?;
    Ok(Some(bytes))
}
