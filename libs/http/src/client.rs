//! Sends requests, and reads replies within limits on time and size.

use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, ensure};
use http::{Request, Response, Uri, header};
use ureq::{Agent, AsSendBody, Body};

use crate::error::Unavailable;
use crate::tls;
use crate::url::is_loopback;

/// A server that sends a byte now and then never reaches the idle timeout. So a whole request is
/// limited too, to this many times the idle timeout.
const TOTAL_TIMEOUT_FACTOR: u32 = 20;

/// An HTTP client. It honours `HTTPS_PROXY`, `NO_PROXY`, `SSL_CERT_FILE` and `SSL_CERT_DIR`.
///
/// A failure of the network is returned as [`Unavailable`]. A reply is never an error because of
/// its status, so the caller must check that.
#[derive(Clone, Debug)]
pub struct HttpClient {
    agent: Agent,
    idle_timeout: Duration,
}

/// A reply that has been read to its end. A [`Response`], in contrast, has its body still to come.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// The HTTP status code.
    pub status: u16,
    /// The whole body.
    pub body: Vec<u8>,
}

impl HttpClient {
    /// A client that gives up on a server that is silent for `idle_timeout`.
    pub fn new(idle_timeout: Duration) -> Self {
        let config = Agent::config_builder()
            .tls_config(tls::config())
            .user_agent(concat!("mco-rs/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .timeout_resolve(Some(idle_timeout))
            .timeout_connect(Some(idle_timeout))
            .timeout_per_read(Some(idle_timeout))
            .timeout_per_write(Some(idle_timeout))
            .timeout_global(Some(idle_timeout * TOTAL_TIMEOUT_FACTOR))
            .build();
        Self {
            agent: config.into(),
            idle_timeout,
        }
    }

    /// Sends a GET request, and reads the reply. A body of more than `max_bytes` is an error.
    pub fn fetch(&self, url: &str, accept: &str, max_bytes: u64) -> anyhow::Result<Reply> {
        let request = Request::get(url).header(header::ACCEPT, accept);
        let response = self.send(request, None)?;
        let status = response.status().as_u16();
        let body = self.read_body(response, max_bytes)?;
        Ok(Reply { status, body })
    }

    /// Sends any request, and returns as soon as the reply's headers have arrived.
    pub fn send(
        &self,
        request: http::request::Builder,
        body: Option<&[u8]>,
    ) -> anyhow::Result<Response<Body>> {
        match body {
            Some(body) => self.send_with_body(request, body),
            None => self.send_with_body(request, ()),
        }
    }

    /// Reads the body of a reply. A body of more than `max_bytes` is an error.
    pub fn read_body(&self, response: Response<Body>, max_bytes: u64) -> anyhow::Result<Vec<u8>> {
        // Reading one byte past the limit shows whether the body is too large.
        let mut reader = response.into_body().into_reader().take(max_bytes + 1);
        let mut body = Vec::new();
        if let Err(error) = reader.read_to_end(&mut body) {
            return Err(self.body_error(error).into());
        }

        ensure!(
            body.len() as u64 <= max_bytes,
            "the reply is larger than {} KiB",
            max_bytes >> 10
        );
        Ok(body)
    }

    /// Explains an error from reading a reply's body, for callers that stream the body themselves.
    pub fn body_error(&self, error: io::Error) -> Unavailable {
        let cause = self.describe(error.into());
        Unavailable(format!(
            "the reply broke off: {cause}; check the server and the network"
        ))
    }

    fn send_with_body(
        &self,
        request: http::request::Builder,
        body: impl AsSendBody,
    ) -> anyhow::Result<Response<Body>> {
        let request = request
            .body(body)
            .context("the address or a header is not valid")?;
        let uri = request.uri().clone();

        let mut request = self.agent.configure_request(request);
        // A proxy would reach its own loopback interface, and not ours.
        if is_loopback(uri.host().unwrap_or_default()) {
            request = request.proxy(None);
        }

        match self.agent.run(request.build()) {
            Ok(response) => Ok(response),
            Err(error) => Err(self.connection_error(&uri, error).into()),
        }
    }

    fn connection_error(&self, uri: &Uri, error: ureq::Error) -> Unavailable {
        // The message leaves out the rest of the URL, which may hold a password or a token.
        let host = uri.host().unwrap_or_default();
        let server = match uri.port_u16() {
            Some(port) => format!("{host}:{port}"),
            None => host.to_owned(),
        };
        let cause = self.describe(error);
        Unavailable(format!(
            "cannot reach {server}: {cause}; \
             check the address, the network and the server's certificate"
        ))
    }

    fn describe(&self, error: ureq::Error) -> String {
        match error {
            ureq::Error::Timeout(ureq::Timeout::Global) => {
                let total_timeout = self.idle_timeout * TOTAL_TIMEOUT_FACTOR;
                format!("it took over {total_timeout:?}")
            }
            ureq::Error::Timeout(_) => format!("it was silent for {:?}", self.idle_timeout),
            ureq::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        }
    }
}
