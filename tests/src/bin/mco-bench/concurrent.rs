//! Sends many writes to the API server, a few at a time.

use futures::{StreamExt, TryStreamExt};

const CONCURRENT_WRITES: usize = 8;

/// Calls `write` with each index below `count`, several at a time.
pub(crate) async fn for_each_index(
    count: usize,
    write: impl AsyncFn(usize) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    for_each_index_at_most(CONCURRENT_WRITES, count, write).await
}

/// As [`for_each_index`], with `at_once` calls at a time.
pub(crate) async fn for_each_index_at_most(
    at_once: usize,
    count: usize,
    write: impl AsyncFn(usize) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    futures::stream::iter(0..count)
        .map(Ok)
        .try_for_each_concurrent(at_once, |index| write(index))
        .await
}
