//! Checks that new connections reach the API server.

use futures::future::{join_all, select_ok, try_join_all};
use mco_kubeconfig::ClientFactory;

use super::cluster::Cluster;
use super::error::ApiError;

impl Cluster {
    /// Checks that the API server can be reached over a new connection, at any of its addresses.
    ///
    /// The existing connection would prove too little, because it can survive a change to the
    /// host's network that blocks new connections. The check takes at most 10 seconds.
    pub async fn probe(&self) -> Result<(), ApiError> {
        let routes = self.routes().iter();
        select_ok(routes.map(|route| Box::pin(probe_route(route)))).await?;
        Ok(())
    }

    /// Like [`Self::probe`], but each of these `addresses` must answer as well.
    pub async fn probe_each(&self, addresses: &[String]) -> Result<(), ApiError> {
        if addresses.is_empty() {
            return self.probe().await;
        }
        let routes = self.routes().iter();
        let required = routes.filter(|route| addresses.contains(&route.address()));
        try_join_all(required.map(probe_route)).await?;
        Ok(())
    }

    /// The addresses of the API server that answer over a new connection.
    pub async fn reachable_addresses(&self) -> Vec<String> {
        let routes = self.routes();
        let outcomes = join_all(routes.iter().map(probe_route)).await;

        let mut reachable = Vec::new();
        for (route, outcome) in routes.iter().zip(outcomes) {
            if outcome.is_ok() {
                reachable.push(route.address());
            }
        }
        reachable
    }
}

async fn probe_route(route: &ClientFactory) -> Result<(), ApiError> {
    let action = format!("reach the API server at {}", route.address());
    let request = async { route.new_client()?.list_core_api_versions().await };
    Cluster::call_without_pause(&action, request).await?;
    Ok(())
}
