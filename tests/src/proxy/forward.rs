//! Passes one request on to the API server, and applies the fault that was chosen for it.

use std::future::pending;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::{Method, Request, StatusCode, header};
use kube::Client;

use super::faults::{RETRY_AFTER, ReplyAction, SharedInjector, WriteAction, failure_status};
use super::watches;

pub(super) async fn forward(
    client: Client,
    injector: SharedInjector,
    mut request: Request<Vec<u8>>,
) -> Response {
    // The header names the proxy. The client puts in the API server's name.
    request.headers_mut().remove(header::HOST);
    let path = request.uri().path().to_owned();

    let url = request.uri().to_string();
    injector.lock().note_request(&url);

    let is_for_lease = path.contains("/leases");
    if !is_for_lease && injector.lock().is_throttled(&url) {
        return too_many_requests();
    }
    if is_for_lease || path.ends_with("reviews") {
        return send(&client, request).await;
    }
    if request.method() != Method::GET {
        return forward_write(client, injector, request, path).await;
    }

    let outdated_url = injector.lock().url_of_outdated_list(&url);
    if let Some(url) = outdated_url
        && let Ok(uri) = url.parse()
    {
        *request.uri_mut() = uri;
    }

    let is_watch = url.contains("watch=true");
    let reply = send(&client, request).await;
    if is_watch {
        reply.map(|events| watches::disturb(events, path, injector))
    } else {
        reply
    }
}

async fn forward_write(
    client: Client,
    injector: SharedInjector,
    request: Request<Vec<u8>>,
    path: String,
) -> Response {
    let (action, delay) = {
        let mut injector = injector.lock();
        (injector.begin_write(), injector.write_delay(&path))
    };
    let reply_action = match action {
        WriteAction::Reject(code) => {
            return (code, failure_status(code).to_string()).into_response();
        }
        WriteAction::Ignore => return pending().await,
        WriteAction::Forward(reply_action) => reply_action,
    };

    // The write runs on a task of its own, so that it is made and counted even if its sender dies.
    let write = tokio::spawn(async move {
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        let reply = send(&client, request).await;
        injector.lock().finish_write(path, reply_action);
        reply
    });
    let Ok(reply) = write.await else {
        return lost_reply();
    };

    match reply_action {
        ReplyAction::Deliver => reply,
        ReplyAction::Lose => lost_reply(),
        ReplyAction::Withhold => pending().await,
    }
}

async fn send(client: &Client, request: Request<Vec<u8>>) -> Response {
    match client.send(request.map(Into::into)).await {
        Ok(reply) => reply.map(Body::new),
        Err(_) => StatusCode::BAD_GATEWAY.into_response(),
    }
}

/// The reply of the API server's flow control, which is plain text and not a Status.
fn too_many_requests() -> Response {
    let headers = [(header::RETRY_AFTER, RETRY_AFTER.as_secs().to_string())];
    let text = "Too many requests, please try again later.\n";
    (StatusCode::TOO_MANY_REQUESTS, headers, text).into_response()
}

/// A response whose body fails at once, which makes the server break the connection.
fn lost_reply() -> Response {
    let failure: Result<Vec<u8>, &str> = Err("the reply is lost");
    Body::from_stream(futures::stream::iter([failure])).into_response()
}
