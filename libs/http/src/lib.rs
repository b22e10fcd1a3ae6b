//! HTTP with a limit on each wait and on each size. It blocks, so that a download can stream into an unpacker.

use std::io::Read;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, ensure};
use http::{Request, Response, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

/// Against a server that sends a byte now and then, a request may take this many times the patience.
const WHOLE_REQUEST: u32 = 20;
const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// In an error's chain: the server did not hand something over, and may do so soon.
#[derive(Debug)]
pub struct Unavailable(pub String);

impl std::fmt::Display for Unavailable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

/// An HTTP client. It honours `HTTPS_PROXY`, `NO_PROXY`, `SSL_CERT_FILE` and `SSL_CERT_DIR`.
#[derive(Clone, Debug)]
pub struct Web {
    agent: Agent,
    patience: Duration,
}

impl Web {
    /// A client that gives up on a server that is silent for this long.
    pub fn new(patience: Duration) -> Self {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, and the alternative needs a far heavier build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = Agent::config_builder()
            .tls_config(
                TlsConfig::builder()
                    .unversioned_rustls_crypto_provider(provider)
                    .root_certs(roots())
                    .build(),
            )
            .user_agent(concat!("mco-rs/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .timeout_resolve(Some(patience))
            .timeout_connect(Some(patience))
            .timeout_per_read(Some(patience))
            .timeout_per_write(Some(patience))
            .timeout_global(Some(patience * WHOLE_REQUEST));
        Self {
            agent: config.build().into(),
            patience,
        }
    }

    /// `url` with these parameters added.
    pub fn with_query(url: &str, parameters: &[(&str, &str)]) -> String {
        parameters.iter().fold(
            url.split('#').next().unwrap_or(url).into(),
            |url: String, (key, value)| {
                format!(
                    "{url}{}{key}={}",
                    if url.contains('?') { '&' } else { '?' },
                    utf8_percent_encode(value, QUERY)
                )
            },
        )
    }

    /// The reply's status, and its body of at most `limit` bytes.
    pub fn get(&self, url: &str, accept: &str, limit: u64) -> anyhow::Result<(u16, Vec<u8>)> {
        let reply = self.send(Request::get(url).header(http::header::ACCEPT, accept), None)?;
        Ok((reply.status().as_u16(), self.read(reply, limit)?))
    }

    /// Sends any request. No status is an error.
    pub fn send(
        &self,
        request: http::request::Builder,
        body: Option<&[u8]>,
    ) -> anyhow::Result<Response<Body>> {
        let host = request
            .uri_ref()
            .and_then(Uri::host)
            .unwrap_or_default()
            .to_owned();
        let port = request
            .uri_ref()
            .and_then(Uri::port_u16)
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let sent = match body {
            Some(body) => request.body(body).map(|request| self.run(request, &host)),
            None => request.body(()).map(|request| self.run(request, &host)),
        };
        sent.context("the address or a header is not valid")?
            .map_err(|error| {
                let remedy = "check the address, the network and the server's certificate";
                Unavailable(format!(
                    "cannot reach {host}{port}: {}; {remedy}",
                    self.explain(error)
                ))
                .into()
            })
    }

    fn run(
        &self,
        request: Request<impl ureq::AsSendBody>,
        host: &str,
    ) -> Result<Response<Body>, ureq::Error> {
        let request = self.agent.configure_request(request);
        self.agent.run(
            if is_loopback(host) {
                request.proxy(None)
            } else {
                request
            }
            .build(),
        )
    }

    /// A reply's body, of at most `limit` bytes.
    pub fn read(&self, reply: Response<Body>, limit: u64) -> anyhow::Result<Vec<u8>> {
        let mut body = Vec::new();
        reply
            .into_body()
            .into_reader()
            .take(limit + 1)
            .read_to_end(&mut body)
            .map_err(|error| self.broken(error))?;
        ensure!(
            body.len() as u64 <= limit,
            "the reply is larger than {} KiB",
            limit >> 10
        );
        Ok(body)
    }

    /// Explains an error in reading a reply's body.
    pub fn broken(&self, error: std::io::Error) -> Unavailable {
        Unavailable(format!(
            "the reply broke off: {}; check the server and the network",
            self.explain(error.into())
        ))
    }

    fn explain(&self, error: ureq::Error) -> String {
        match error {
            ureq::Error::Timeout(ureq::Timeout::Global) => {
                format!("it took over {:?}", self.patience * WHOLE_REQUEST)
            }
            ureq::Error::Timeout(_) => format!("it was silent for {:?}", self.patience),
            ureq::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        }
    }
}

/// The system's authorities. An image with no files but our programs has none, and gets Mozilla's.
fn roots() -> RootCerts {
    static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| {
        let found = rustls_native_certs::load_native_certs().certs;
        let found: Vec<_> = found
            .iter()
            .map(|der| Certificate::from_der(der).to_owned())
            .collect();
        if found.is_empty() {
            RootCerts::WebPki
        } else {
            found.into()
        }
    });
    ROOTS.clone()
}

/// Whether a host is this machine, by its name alone.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_stay_text_and_join_those_that_are_there() {
        assert_eq!(
            Web::with_query("http://a/g", &[("c", "x&y=1"), ("v", "1.0+a")]),
            "http://a/g?c=x%26y%3D1&v=1.0%2Ba"
        );
        assert_eq!(
            Web::with_query("http://a/g?k=1#top", &[("c", "x")]),
            "http://a/g?k=1&c=x"
        );
    }
}
