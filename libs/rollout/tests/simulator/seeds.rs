//! Runs a check on many seeds.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

/// A seed on which a check has failed.
pub(crate) struct FailedSeed<E> {
    pub(crate) seed: u64,
    pub(crate) error: E,
}

/// The seeds that `MCO_SEEDS` names, or `default` if that variable is not set.
pub(crate) fn seeds_or(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("MCO_SEEDS") else {
        return default;
    };
    if let Some((start, end)) = text.split_once("..") {
        return start.parse().unwrap()..end.parse().unwrap();
    }
    let seed: u64 = text.parse().unwrap();
    seed..seed + 1
}

/// Checks the seeds on all cores, and stops at the first failure.
pub(crate) fn first_failure<E: Send + Sync>(
    seeds: Range<u64>,
    check: impl Fn(u64) -> Result<(), E> + Sync,
) -> Option<FailedSeed<E>> {
    let next_seed = AtomicU64::new(seeds.start);
    let failure = OnceLock::new();
    let cores = thread::available_parallelism().map_or(1, usize::from);

    thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                while failure.get().is_none() {
                    let seed = next_seed.fetch_add(1, Ordering::Relaxed);
                    if seed >= seeds.end {
                        return;
                    }
                    if let Err(error) = check(seed) {
                        failure.get_or_init(|| FailedSeed { seed, error });
                    }
                }
            });
        }
    });
    failure.into_inner()
}
