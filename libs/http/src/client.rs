//! Sends requests, and reads replies within limits on time and size.

use std::io::{self, Read};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use http::{Request, Response, header};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    ConnectProxyConnector, Connector, SocksConnector, TcpConnector,
};
use ureq::{Agent, AsSendBody, Body, Proxy};

use crate::error::Unavailable;
use crate::proxy::proxy_from_env;
use crate::redirect::Hop;
use crate::retry;
use crate::tls::{Authorities, TlsConnector};
use crate::url::Origin;

const MAX_REDIRECTS: u32 = 10;

/// A server that sends a byte now and then never reaches the idle timeout. So a whole request is
/// limited too, to this many times the idle timeout.
const TOTAL_TIMEOUT_FACTOR: u32 = 20;

/// An HTTP client. It honours the proxy variables, `SSL_CERT_FILE` and `SSL_CERT_DIR`.
///
/// It follows redirects, and sends a request's `Authorization` header only to that request's
/// origin. It waits and tries again when a server says that it is busy.
///
/// A failure of the network is returned as [`Unavailable`]. A reply is never an error because of
/// its status, so the caller must check that.
#[derive(Clone, Debug)]
pub struct HttpClient {
    agent: Agent,
    idle_timeout: Duration,
    /// The limit on a whole request, with its redirects and its pauses.
    total_timeout: Duration,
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
        Self {
            agent: new_agent(idle_timeout, None),
            idle_timeout,
            total_timeout: idle_timeout.saturating_mul(TOTAL_TIMEOUT_FACTOR),
        }
    }

    /// Limits each whole request to this time.
    pub fn with_total_timeout(mut self, total_timeout: Duration) -> Self {
        self.total_timeout = total_timeout;
        self
    }

    /// Trusts these authorities in place of the system's.
    pub fn with_authorities(mut self, authorities: Arc<Authorities>) -> Self {
        self.agent = new_agent(self.idle_timeout, Some(authorities));
        self
    }

    /// Sends a GET request, and reads the reply. A body of more than `max_bytes` is an error.
    pub fn fetch(&self, url: &str, accept: &str, max_bytes: u64) -> anyhow::Result<Reply> {
        let request = Request::get(url).header(header::ACCEPT, accept);
        self.fetch_with(request, max_bytes)
    }

    /// Does what [`Self::fetch`] does, for a request that needs other headers.
    pub fn fetch_with(
        &self,
        request: http::request::Builder,
        max_bytes: u64,
    ) -> anyhow::Result<Reply> {
        let response = self.send(request, None)?;
        let status = response.status().as_u16();
        let body = self.read_body(response, max_bytes)?;
        Ok(Reply { status, body })
    }

    /// Sends any request, and returns as soon as the reply's headers have arrived.
    ///
    /// After a redirect, [`ureq::ResponseExt::get_uri`] says which server the reply is from.
    pub fn send(
        &self,
        request: http::request::Builder,
        body: Option<&[u8]>,
    ) -> anyhow::Result<Response<Body>> {
        let started = Instant::now();
        let request = request.body(());
        let (request, ()) = request
            .context("the address or a header is not valid")?
            .into_parts();

        let mut hop = Hop::first(&request, body);
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_until_not_busy(&hop, started)?;
            match hop.next(&response)? {
                Some(next) => hop = next,
                None => return Ok(response),
            }
        }
        let server = Origin::of(&request.uri);
        let message = format!("{server} redirects more than {MAX_REDIRECTS} times; check it");
        Err(Unavailable(message).into())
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

    fn send_until_not_busy(&self, hop: &Hop, started: Instant) -> anyhow::Result<Response<Body>> {
        let mut attempts_made = 0;
        loop {
            let response = match hop.body {
                Some(body) => self.send_once(hop.request(body), started)?,
                None => self.send_once(hop.request(()), started)?,
            };
            attempts_made += 1;

            match retry::pause_after(&response, attempts_made) {
                Some(pause) if pause < self.time_left(started) => thread::sleep(pause),
                _ => return Ok(response),
            }
        }
    }

    fn send_once(
        &self,
        request: Request<impl AsSendBody>,
        started: Instant,
    ) -> anyhow::Result<Response<Body>> {
        let mut route = Origin::of(request.uri()).to_string();
        let mut proxy = None;
        if let Some(url) = proxy_from_env(request.uri())? {
            route = format!("{route} through the proxy {}", Origin::of(&url));
            proxy = Some(Proxy::new(&url.to_string())?);
        }

        let request = self
            .agent
            .configure_request(request)
            .proxy(proxy)
            .timeout_global(Some(self.time_left(started)))
            .build();
        self.agent.run(request).map_err(|error| {
            let cause = self.describe(error);
            let remedy = "check the address, the network and the server's certificate";
            Unavailable(format!("cannot reach {route}: {cause}; {remedy}")).into()
        })
    }

    fn time_left(&self, started: Instant) -> Duration {
        self.total_timeout.saturating_sub(started.elapsed())
    }

    fn describe(&self, error: ureq::Error) -> String {
        match error {
            ureq::Error::Timeout(ureq::Timeout::Global) => {
                format!("it took over {:?}", self.total_timeout)
            }
            ureq::Error::Timeout(_) => format!("it was silent for {:?}", self.idle_timeout),
            ureq::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        }
    }
}

fn new_agent(idle_timeout: Duration, authorities: Option<Arc<Authorities>>) -> Agent {
    let config = Agent::config_builder()
        .user_agent(concat!("mco-rs/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .timeout_resolve(Some(idle_timeout))
        .timeout_connect(Some(idle_timeout))
        .timeout_per_read(Some(idle_timeout))
        .timeout_per_write(Some(idle_timeout))
        .build();

    // Of the first three, the first that applies opens the connection.
    let connector =
        ().chain(SocksConnector::default())
            .chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(TlsConnector { authorities });
    Agent::with_parts(config, connector, DefaultResolver::default())
}
