//! Delays the events of a watch, silences it, or ends it as if its resource version had expired.

use std::future::pending;

use axum::body::Body;
use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedSender};
use http::StatusCode;
use serde_json::json;
use tokio::time::Instant;

use super::faults::{SharedInjector, failure_status};

/// What the watcher gets next.
enum Delivery {
    /// Some whole events, one a line, and the time at which the watcher gets them.
    Events { due: Instant, lines: Vec<u8> },
    /// Nothing more, not even the end of the watch.
    Silence,
    /// A broken connection.
    Failure,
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

    loop {
        let next = chunks.next().await;
        if injector.lock().is_watch_silent(&path) {
            let _ = deliveries.unbounded_send(Delivery::Silence);
            return;
        }
        let chunk = match next {
            Some(Ok(chunk)) => chunk,
            Some(Err(_)) => {
                let _ = deliveries.unbounded_send(Delivery::Failure);
                return;
            }
            None => return,
        };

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

        let watcher_is_gone = deliveries
            .unbounded_send(Delivery::Events { due, lines })
            .is_err();
        if watcher_is_gone || has_expired {
            return;
        }
    }
}

async fn deliver_when_due(delivery: Delivery) -> Result<Vec<u8>, &'static str> {
    match delivery {
        Delivery::Events { due, lines } => {
            tokio::time::sleep_until(due).await;
            Ok(lines)
        }
        Delivery::Silence => pending().await,
        Delivery::Failure => Err("the API server's connection broke"),
    }
}

fn expiry_event() -> Vec<u8> {
    let event = json!({"type": "ERROR", "object": failure_status(StatusCode::GONE)});
    format!("{event}\n").into_bytes()
}
