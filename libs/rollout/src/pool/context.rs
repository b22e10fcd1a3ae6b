//! The read-only argument that the steps of a decision share.

use jiff::Timestamp;

use super::nodes::PoolNodes;
use crate::input::{Cluster, Pool, RenderedConfigs};
use crate::time::Deadlines;

/// One pool with its nodes, at the time of a decision.
pub(crate) struct PoolContext<'a> {
    pub(crate) pool: &'a Pool<'a>,
    pub(crate) nodes: PoolNodes<'a>,
    pub(crate) configs: &'a dyn RenderedConfigs,
    pub(crate) now: Timestamp,
}

impl<'a> PoolContext<'a> {
    pub(crate) fn new(
        cluster: &Cluster<'a>,
        pool: &'a Pool<'a>,
        deadlines: &mut Deadlines,
    ) -> Self {
        let nodes = PoolNodes::new(
            pool.name,
            cluster.fleet,
            &pool.loaded.record,
            pool.node_timeout(),
            deadlines,
        );
        Self {
            pool,
            nodes,
            configs: cluster.configs,
            now: cluster.now,
        }
    }

    /// Whether a config can be this pool's target.
    pub(crate) fn can_target(&self, config: &str) -> bool {
        self.pool.can_target(config, self.configs)
    }
}
