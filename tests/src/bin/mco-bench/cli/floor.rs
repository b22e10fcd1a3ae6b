//! The floor: a client that receives every Node as JSON, and throws the bytes away.

use std::time::Instant;

use futures::io::{copy_buf, sink};
use kube::api::ListParams;
use kube::core::Request;
use mco_tests::Sandbox;

/// What one list of the nodes cost.
pub(super) struct ListCost {
    pub(super) seconds: f64,
    pub(super) bytes: u64,
}

/// Sends one request for all nodes, on a connection that is open already.
pub(super) async fn list_nodes(sandbox: &Sandbox) -> anyhow::Result<ListCost> {
    let request = Request::new("/api/v1/nodes").list(&ListParams::default())?;
    let client = sandbox.plane.client();

    let started = Instant::now();
    let body = client.request_stream(request).await?;
    let bytes = copy_buf(body, &mut sink()).await?;
    Ok(ListCost {
        seconds: started.elapsed().as_secs_f64(),
        bytes,
    })
}
