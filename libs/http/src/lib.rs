//! An HTTP client for servers other than the API server, with a limit on every wait and every size.
//!
//! The client blocks, so that a download can stream straight into an unpacker. Async code calls it
//! on a blocking thread. Start reading at [`HttpClient::fetch`].
//!
//! The client for the API server shares the rules on proxies and on certificates.
//!
//! | Module | Job |
//! |---|---|
//! | `client` | Sends requests, and reads replies within the limits |
//! | `redirect` | Works out the request that follows a redirect, and what it may carry |
//! | `retry` | Decides how long to wait for a busy server |
//! | `proxy` | Chooses the proxy for a URL |
//! | `error` | Marks the failures that are worth a retry |
//! | `tls` | Chooses the cryptography and the certificate authorities |
//! | `url` | Builds and resolves URLs, and compares their origins |
//! | `deprecated` | Keeps the names of earlier releases working |

mod client;
mod deprecated;
mod error;
mod proxy;
mod redirect;
mod retry;
mod tls;
mod url;

pub use client::{HttpClient, Reply};
#[expect(deprecated, reason = "callers of earlier releases import this name")]
pub use deprecated::Web;
pub use error::Unavailable;
pub use proxy::{parse_proxy, proxy_from_env};
pub use redirect::SecretBody;
pub use retry::retry_after;
pub use tls::{Authorities, crypto_provider};
pub use url::{Origin, encode_form, is_loopback, resolve, with_query};
