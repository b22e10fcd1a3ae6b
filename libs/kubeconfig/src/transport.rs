//! Opens connections to the API server: directly or through a proxy, and with TLS.

use std::sync::Arc;

use anyhow::Context;
use http::Uri;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use mco_web::Authorities;
use rustls::ClientConfig;
use rustls::client::Resumption;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

/// Opens a stream to the API server, over which TLS can start. It has TLS of its own only if it
/// leads through an `https` proxy.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// Sends requests, and keeps its connections for later ones.
pub(crate) type ConnectionPool =
    hyper_util::client::legacy::Client<TimeoutConnector<HttpsConnector<Route>>, Body>;

/// All that it takes to connect, except for the client's certificate.
pub(crate) struct Transport {
    config: Config,
    tls: ClientConfig,
    server_name: Option<ServerName<'static>>,
}

impl Transport {
    pub(crate) fn new(config: &Config) -> anyhow::Result<Self> {
        let server_name = config.tls_server_name.clone().map(ServerName::try_from);
        Ok(Self {
            config: config.clone(),
            tls: tls_config(config)?,
            server_name: server_name.transpose().context("the tls-server-name")?,
        })
    }

    /// A pool with no connections yet. Each connection that it opens presents `certificate`.
    pub(crate) fn new_pool(&self, certificate: Option<Arc<CertifiedKey>>) -> ConnectionPool {
        let mut tls = self.tls.clone();
        // A resumed session would keep the certificate of an earlier pool.
        tls.resumption = Resumption::default();
        if let Some(certificate) = certificate {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certificate));
        }

        let route = self.route(&tls);
        let mut https = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http();
        if let Some(name) = &self.server_name {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name.clone()));
        }

        let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(route));
        connector.set_connect_timeout(self.config.connect_timeout);
        connector.set_read_timeout(self.config.read_timeout);
        connector.set_write_timeout(self.config.write_timeout);
        connector.set_reset_reader_on_write(self.config.reset_reader_on_write);

        hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .build(connector)
    }

    fn route(&self, tls: &ClientConfig) -> Route {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);

        match self.proxy() {
            None => Route::new(
                tcp.map_response(MaybeHttpsStream::Http)
                    .map_err(BoxError::from),
            ),
            Some(proxy) if proxy.uri().scheme_str() == Some("socks5h") => {
                let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
                if let Some((user, password)) = proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                Route::new(
                    socks
                        .map_response(MaybeHttpsStream::Http)
                        .map_err(BoxError::from),
                )
            }
            Some(proxy) => {
                // As with kubectl, an `https` proxy is checked against the cluster's authorities.
                let to_proxy = HttpsConnector::from((tcp, tls.clone()));
                let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                Route::new(tunnel.map_err(BoxError::from))
            }
        }
    }

    /// The proxy is already chosen. The matcher only splits its URL into an address and a login.
    fn proxy(&self) -> Option<Intercept> {
        let url = self.config.proxy_url.as_ref()?;
        let matcher = Matcher::builder().all(url.to_string()).build();
        matcher.intercept(&self.config.cluster_url)
    }
}

fn tls_config(config: &Config) -> anyhow::Result<ClientConfig> {
    // kube must not load the user's certificate, nor insist that the system has authorities.
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    anonymous.root_cert = Some(Vec::new());
    let mut tls = anonymous.rustls_client_config()?;

    // In a pod, kube's own verifier follows the file of authorities as it changes.
    let is_in_pod = config.root_cert_file.is_some();
    let is_https = config.cluster_url.scheme_str() == Some("https");
    let needs_authorities = is_https || config.proxy_url.is_some();
    if needs_authorities && !is_in_pod && !config.accept_invalid_certs {
        let authorities = match &config.root_cert {
            Some(certificates) => Authorities::from_der(certificates),
            None => Authorities::system(),
        };
        tls.dangerous().set_certificate_verifier(authorities);
    }
    Ok(tls)
}
