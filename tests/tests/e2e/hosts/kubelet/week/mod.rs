//! A week in the life of a real cluster, as its platform team lives it.
//!
//! Each node is a container with systemd, a kubelet and containerd. The real scheduler and
//! controller manager run beside the API server, and our programs run in their pods. A web server
//! has a replica on each node, and a disruption budget that lets one of them go.
//!
//! Each step in [`story`] ends by saying what it may have cost the cluster. One update, drain,
//! eviction or reboot more or less fails the test, and so does any moment at which the web server
//! had too few replicas.
//!
//! | Module | Job |
//! |---|---|
//! | [`story`] | What the team does, and what it sees |
//! | [`fleet`] | The cluster and its machines |
//! | [`ledger`] | Counts what happens to nodes and pods |
//! | [`web_server`] | The workload, and the client that keeps calling it |
//! | [`first_release`] | Builds the release that the week begins with |

mod first_release;
mod fleet;
mod ledger;
mod story;
mod web_server;

use self::fleet::Fleet;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root, Docker, debootstrap and the Git history"]
async fn the_whole_week() {
    let first_release = first_release::build().await;
    let mut fleet = Fleet::start().await;

    story::the_chart_takes_over_from_the_first_release(&mut fleet, &first_release).await;
    story::everyday_changes_disturb_no_pod(&mut fleet).await;
    story::a_node_joins_and_one_leaves_in_mid_rollout(&mut fleet).await;
    story::a_bad_change_stops_at_the_canary(&mut fleet).await;
    story::a_round_of_patching_reboots_each_node_once(&mut fleet).await;
    story::reinstalling_changes_no_host(&mut fleet).await;
    story::one_command_releases_the_hosts(&mut fleet).await;
}

/// The part of the week that `.ci/run` has time for.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root, Docker and debootstrap"]
async fn steps_2_to_4() {
    let mut fleet = Fleet::start().await;

    story::the_chart_is_installed(&mut fleet).await;
    story::everyday_changes_disturb_no_pod(&mut fleet).await;
    story::a_node_joins_and_one_leaves_in_mid_rollout(&mut fleet).await;
    story::a_bad_change_stops_at_the_canary(&mut fleet).await;
}
