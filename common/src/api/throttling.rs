//! Keeps the wait that a busy API server asks for, so that it reaches the caller.
//!
//! kube's errors keep only the body of a reply. An API server that throttles a request answers in
//! plain text, and says how long to wait only in the header `Retry-After`.

use http::Response;
use http::header::RETRY_AFTER;
use kube::client::Body;
use kube::core::response::{Status, StatusDetails};

/// If a failed reply has `Retry-After`, rewrites its body as a `Status` that holds the same wait.
pub(super) async fn move_retry_after_into_body(
    response: Response<Body>,
) -> kube::Result<Response<Body>> {
    let Some(seconds) = retry_after_seconds(&response) else {
        return Ok(response);
    };
    let (head, body) = response.into_parts();
    let body = body.collect_bytes().await?;

    let mut status: Status = serde_json::from_slice(&body).unwrap_or_else(|_| {
        let message = String::from_utf8_lossy(&body);
        Status::failure(message.trim(), "")
    });
    status.code = head.status.as_u16();
    let details = status.details.get_or_insert(StatusDetails {
        name: String::new(),
        group: String::new(),
        kind: String::new(),
        uid: String::new(),
        causes: Vec::new(),
        retry_after_seconds: 0,
    });
    details.retry_after_seconds = seconds;

    let body = serde_json::to_vec(&status).map_err(kube::Error::SerdeError)?;
    Ok(Response::from_parts(head, body.into()))
}

fn retry_after_seconds(response: &Response<Body>) -> Option<u32> {
    if response.status().is_success() {
        return None;
    }
    let header = response.headers().get(RETRY_AFTER)?;
    header.to_str().ok()?.parse().ok()
}
