//! Asks the update graph's server, again and again.

use mco_common::Backoff;
use mco_web::{Unavailable, Web};

use super::decide::updates::{Answer, Failure, Query};
use super::job::{Outlet, blocking};
use super::resync_period;

const LIMIT: u64 = 32 << 20;

pub(super) async fn follow(web: Web, outlet: Outlet<Query, Answer>) {
    let mut backoff = Backoff::default();
    loop {
        let (web, query) = (web.clone(), outlet.key.clone());
        let answer = blocking(move || Ok(ask(&web, &query))).await;
        let answer = answer.unwrap_or_else(|error| Err(Failure::new("ResponseInvalid", error)));
        if answer.is_ok() {
            backoff = Backoff::default();
        }
        // A server that is in trouble may have many clusters asking, so it gets at least a second's rest.
        let pause = if answer.is_ok() {
            resync_period()
        } else {
            backoff.fail() * 10
        };
        outlet.tell(answer);
        tokio::time::sleep(pause).await;
    }
}

fn ask(web: &Web, query: &Query) -> Answer {
    match web.get(&query.url, "application/json", LIMIT) {
        Ok((200, body)) => query.read(&body),
        Ok((status, _)) => Err(Failure::new(
            "ResponseFailed",
            format!("unexpected HTTP status: {status}; check spec.upstream"),
        )),
        Err(error) => Err(Failure::new(
            if error.is::<Unavailable>() {
                "RemoteFailed"
            } else {
                "ResponseFailed"
            },
            error,
        )),
    }
}
