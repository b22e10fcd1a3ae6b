//! An HTTP client for servers other than the API server, with a limit on every wait and every size.
//!
//! The client blocks, so that a download can stream straight into an unpacker. Async code calls it
//! on a blocking thread. Start reading at [`HttpClient::fetch`].
//!
//! | Module | Job |
//! |---|---|
//! | `client` | Sends requests, and reads replies within the limits |
//! | `error` | Marks the failures that are worth a retry |
//! | `tls` | Chooses the cryptography and the certificate authorities |
//! | `url` | Adds query parameters, and recognises loopback hosts |
//! | `deprecated` | Keeps the names of earlier releases working |

mod client;
mod deprecated;
mod error;
mod tls;
mod url;

pub use client::{HttpClient, Reply};
#[expect(deprecated, reason = "callers of earlier releases import this name")]
pub use deprecated::Web;
pub use error::Unavailable;
pub use url::{is_loopback, with_query};
