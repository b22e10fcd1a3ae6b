//! Delays the events of a watch, or ends the watch as if its resource version had expired.

use std::convert::Infallible;

use axum::body::Body;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedSender};
use http::StatusCode;
use serde_json::json;
use tokio::time::Instant;

use super::faults::{SharedInjector, failure_status};

/// Some whole events, one a line, and the time at which the watcher gets them.
struct Delivery {
    due: Instant,
    lines: Vec<u8>,
}

/// Returns the body that the watcher gets in place of `events`.
///
/// A separate task reads the events as they come, so that the delays do not add up.
pub(super) fn disturb(events: Body, path: String, injector: SharedInjector) -> Body {
    let (sender, deliveries) = mpsc::unbounded();
    tokio::spawn(schedule_deliveries(events, path, injector, sender));
    Body::from_stream(deliveries.then(deliver_when_due))
}

async fn schedule_deliveries(
    events: Body,
    path: String,
    injector: SharedInjector,
    deliveries: UnboundedSender<Delivery>,
) {
    let mut chunks = events.into_data_stream();
    let mut buffer = Vec::new();

    while let Some(Ok(chunk)) = chunks.next().await {
        // Only whole events are passed on, so that an injected error never lands inside one.
        buffer.extend(chunk);
        let Some(last_newline) = buffer.iter().rposition(|byte| *byte == b'\n') else {
            continue;
        };

        let due = Instant::now() + injector.lock().watch_delay(&path);
        let has_expired = injector.lock().should_expire_watch();
        let lines = if has_expired {
            expiry_event()
        } else {
            buffer.drain(..=last_newline).collect()
        };

        let watcher_is_gone = deliveries.unbounded_send(Delivery { due, lines }).is_err();
        if watcher_is_gone || has_expired {
            return;
        }
    }
}

async fn deliver_when_due(delivery: Delivery) -> Result<Vec<u8>, Infallible> {
    tokio::time::sleep_until(delivery.due).await;
    Ok(delivery.lines)
}

fn expiry_event() -> Vec<u8> {
    let event = json!({"type": "ERROR", "object": failure_status(StatusCode::GONE)});
    format!("{event}\n").into_bytes()
}
