//! The names and signatures of earlier releases, as thin wrappers around their replacements.

use http::Response;
use ureq::Body;

use crate::client::HttpClient;
use crate::error::Unavailable;
use crate::url;

/// Another name for [`HttpClient`].
#[deprecated(note = "use `HttpClient`")]
pub type Web = HttpClient;

impl HttpClient {
    /// Another name for [`url::with_query`].
    #[deprecated(note = "use the function `mco_web::with_query`")]
    pub fn with_query(url: &str, parameters: &[(&str, &str)]) -> String {
        url::with_query(url, parameters)
    }

    /// Like [`Self::fetch`], but returns the status and the body as a pair.
    #[deprecated(note = "use `fetch`")]
    pub fn get(&self, url: &str, accept: &str, limit: u64) -> anyhow::Result<(u16, Vec<u8>)> {
        let reply = self.fetch(url, accept, limit)?;
        Ok((reply.status, reply.body))
    }

    /// Another name for [`Self::read_body`].
    #[deprecated(note = "use `read_body`")]
    pub fn read(&self, reply: Response<Body>, limit: u64) -> anyhow::Result<Vec<u8>> {
        self.read_body(reply, limit)
    }

    /// Another name for [`Self::body_error`].
    #[deprecated(note = "use `body_error`")]
    pub fn broken(&self, error: std::io::Error) -> Unavailable {
        self.body_error(error)
    }
}
