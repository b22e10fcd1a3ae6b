//! Takes only the address of the API server from a kubeconfig, and none of its credentials.

use anyhow::{Context, ensure};
use http::Uri;
use kube::Config;

use crate::context::find_context;
use crate::parse::parse;

/// Where an API server can be reached over TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerAddress {
    url: Uri,
    tls_server_name: Option<String>,
}

impl ServerAddress {
    /// The address in the current context of a kubeconfig, given as its text.
    pub fn from_kubeconfig(text: &str) -> anyhow::Result<Self> {
        let kubeconfig = parse(text.as_bytes()).context("it is not a valid kubeconfig")?;
        let (_context, cluster) = find_context(&kubeconfig, None)?;
        let server = cluster.server.as_deref().context("it has no server")?;
        let url: Uri = server.parse().context("its server is not a URL")?;
        // The caller's own token goes to this address, so the server must prove who it is.
        ensure!(
            url.scheme_str() == Some("https"),
            "its server does not use https"
        );
        Ok(Self {
            url,
            tls_server_name: cluster.tls_server_name.clone(),
        })
    }

    /// A copy of `config` that leads to this address, with the same authorities and the same user.
    pub fn redirect(&self, config: &Config) -> Config {
        let mut redirected = config.clone();
        redirected.cluster_url = self.url.clone();
        redirected.tls_server_name = self.tls_server_name.clone();
        redirected
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn address_of(cluster: Value) -> anyhow::Result<ServerAddress> {
        let kubeconfig = json!({
            "current-context": "node",
            "contexts": [{"name": "node", "context": {"cluster": "ours", "user": "kubelet"}}],
            "clusters": [
                {"name": "other", "cluster": {"server": "https://other.example.com"}},
                {"name": "ours", "cluster": cluster},
            ],
            "users": [{"name": "kubelet", "user": {"token": "the kubelet's"}}],
        });
        ServerAddress::from_kubeconfig(&kubeconfig.to_string())
    }

    #[test]
    fn only_the_address_and_its_name_are_taken() {
        let address = address_of(json!({
            "server": "https://127.0.0.1:6444",
            "tls-server-name": "api.example.com",
            "certificate-authority": "/only/on/the/host.crt",
            "insecure-skip-tls-verify": true,
        }));
        let own = Config::new(Uri::from_static("https://10.0.0.1"));

        let config = address.unwrap().redirect(&own);

        assert_eq!(config.cluster_url, "https://127.0.0.1:6444/");
        assert_eq!(config.tls_server_name.as_deref(), Some("api.example.com"));
        assert!(!config.accept_invalid_certs);
        assert!(config.auth_info.token.is_none());
    }

    #[test]
    fn an_address_without_tls_is_refused() {
        for server in ["http://127.0.0.1:8080", "127.0.0.1:8080"] {
            let error = address_of(json!({"server": server})).unwrap_err();

            assert_eq!(error.to_string(), "its server does not use https");
        }
    }
}
