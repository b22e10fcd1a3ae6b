//! Packages and patches, with the real apt and the real dnf.

/// Makes two tests of an `async fn(Manager)`.
macro_rules! with_apt_and_dnf {
    ($test:ident) => {
        mod $test {
            use crate::hosts::packages::Manager;

            #[tokio::test]
            #[ignore = "needs root, Docker and debootstrap"]
            async fn with_apt() {
                super::$test(Manager::Apt).await;
            }

            #[tokio::test]
            #[ignore = "needs root, Docker and debootstrap"]
            async fn with_dnf() {
                super::$test(Manager::Dnf).await;
            }
        }
    };
}

mod crashes;
mod failures;
mod installs;
mod patches;
mod repositories;

use serde_json::{Value, json};

pub(super) use self::repositories::Manager;
use crate::support::node_config;

/// The NodeConfig `base`. In `packages`, each word is a name, or a name and a version as in `a=1-1`.
fn config_with(packages: &str, mut spec: Value) -> Value {
    let entry = |word: &str| match word.split_once('=') {
        Some((name, version)) => json!({"name": name, "version": version}),
        None => json!({"name": word}),
    };
    spec["packages"] = packages.split_whitespace().map(entry).collect();
    node_config("base", spec)
}

fn config(packages: &str) -> Value {
    config_with(packages, json!({}))
}
