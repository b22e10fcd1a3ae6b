//! The background task that polls the update graph.

use mco_common::Backoff;
use mco_web::{HttpClient, Unavailable};

use crate::decide::{GraphAnswer, GraphError, GraphQuery, read_graph};
use crate::task::{TaskIo, blocking, resync_period};

const MAX_GRAPH_BYTES: u64 = 32 << 20;

/// A server that is in trouble may have many clusters asking it. This factor stretches the usual
/// backoff, so that the first retry waits at least a second.
const BACKOFF_FACTOR: u32 = 10;

/// Publishes the graph's answer to the task's query, and refreshes it until the task is aborted.
pub(crate) async fn run(http: HttpClient, io: TaskIo<GraphQuery, GraphAnswer>) {
    let mut backoff = Backoff::default();
    loop {
        let answer = ask(http.clone(), io.input.clone()).await;
        let pause = if answer.is_ok() {
            backoff = Backoff::default();
            resync_period()
        } else {
            backoff.fail() * BACKOFF_FACTOR
        };
        io.publish(answer);
        tokio::time::sleep(pause).await;
    }
}

async fn ask(http: HttpClient, query: GraphQuery) -> GraphAnswer {
    match blocking(move || Ok(ask_blocking(&http, &query))).await {
        Ok(answer) => answer,
        Err(error) => Err(GraphError::Aborted {
            cause: error.to_string(),
        }),
    }
}

fn ask_blocking(http: &HttpClient, query: &GraphQuery) -> GraphAnswer {
    match http.fetch(&query.url, "application/json", MAX_GRAPH_BYTES) {
        Ok(reply) if reply.status == 200 => read_graph(query, &reply.body),
        Ok(reply) => Err(GraphError::HttpStatus(reply.status)),
        Err(error) if error.is::<Unavailable>() => Err(GraphError::Unreachable {
            cause: error.to_string(),
        }),
        Err(error) => Err(GraphError::RequestFailed {
            cause: error.to_string(),
        }),
    }
}
