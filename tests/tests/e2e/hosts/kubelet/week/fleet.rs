//! The week's cluster: its machines, its workload, and the reckoning at the end of each step.

use std::collections::BTreeMap;
use std::time::Instant;

use futures::future::join_all;
use mco_crds::names::NAMESPACE;
use mco_tests::{Process, Sandbox};
use serde_json::json;
use tokio::task::JoinSet;

use super::ledger::{Cost, Ledger};
use super::web_server::{self, Caller, MIN_AVAILABLE, REPLICAS};
use crate::hosts::container::Container;
use crate::hosts::kubelet::host::KubeletHost;
use crate::hosts::kubelet::images;
use crate::hosts::node_configs::{BOOT_SERVICES, describe_etc, service_files};
use crate::support::*;

/// Each node has its name in this label, by which the policies order them.
pub(super) const RACK: &str = "example.com/rack";

const OUR_WORKLOADS: [&str; 3] = [
    "deployment/machine-config-operator",
    "deployment/machine-config-controller",
    "daemonset/machine-config-daemon",
];

struct Machine {
    container: Container,
    /// The boots that are accounted for. The first is no reboot.
    counted_boots: usize,
    /// What the host had in `/etc` before mco-rs.
    first_etc: String,
}

/// The fields are dropped in their order here, so the network outlives all that uses it.
pub(super) struct Fleet {
    /// The tasks of the ledger and the caller. None of them may end.
    observers: JoinSet<()>,
    ledger: Ledger,
    caller: Caller,
    step_began: Instant,
    _kubernetes: [Process; 2],
    pub(super) helm: Helm,
    pub(super) cluster: Cluster,
    /// The machines that are in the cluster, by the names of their nodes.
    machines: BTreeMap<&'static str, Machine>,
    network: Container,
}

impl Fleet {
    /// Starts the nodes `node-a`, `node-b` and `node-c` with the web server, and without mco-rs.
    pub(super) async fn start() -> Self {
        let network = Container::create_network().await;
        let sandbox = Sandbox::empty_on(network.gateway).await.unwrap();
        let plane = &sandbox.plane;
        images::save_ours(plane);
        let kubernetes = [
            plane.start_controllers("*").unwrap(),
            plane.start_scheduler().unwrap(),
        ];
        let mut observers = JoinSet::new();
        let ledger = Ledger::keep(&plane.client(), &mut observers);

        let mut fleet = Self {
            caller: Caller::start(ledger.clone(), &mut observers),
            observers,
            ledger,
            step_began: Instant::now(),
            _kubernetes: kubernetes,
            helm: Helm::of(&sandbox).await,
            cluster: Cluster::without_installing(sandbox),
            machines: BTreeMap::new(),
            network,
        };
        // The nodes get real daemons, so the simulated ones must leave them alone.
        fleet.cluster.fleet.hold("node-");
        fleet.add_nodes(&["node-a", "node-b", "node-c"], None).await;
        fleet.start_web_server().await;
        fleet
    }

    async fn start_web_server(&mut self) {
        self.cluster.apply(web_server::deployment()).await;
        self.cluster
            .apply(web_server::disruption_budget("web", MIN_AVAILABLE))
            .await;
        self.wait_for_all_replicas().await;
        let have_all_answered = async || self.caller.take_answers().last() == Some(&REPLICAS);
        wait_until("all replicas to answer", have_all_answered).await;

        self.ledger.close();
        self.step_began = Instant::now();
    }

    /// Boots new machines, and waits until their nodes have registered.
    pub(super) async fn add_nodes(&mut self, names: &[&'static str], startup_taint: Option<&str>) {
        let booted = names.iter().map(|name| self.boot(name, startup_taint));
        for (name, machine) in names.iter().zip(join_all(booted).await) {
            self.machines.insert(name, machine);
        }
    }

    async fn boot(&self, name: &str, startup_taint: Option<&str>) -> Machine {
        let container = self.network.neighbour(name);
        let host = KubeletHost {
            node_name: name,
            startup_taint,
            rest_of_boot: BOOT_SERVICES,
            files: service_files(),
        };
        host.boot(&container, &self.cluster.sandbox.plane).await;
        self.cluster.wait_for_node(name, |_| true).await;
        self.cluster.label(name, json!({RACK: name})).await;

        // Every machine has an old version of one package, and a security update is out.
        container.sh("systemctl start repositories");
        container.preinstall("libc 1.0-1", &[]);
        container.publish(
            "security",
            "libc 1.1-1",
            &["script=touch /run/reboot-required"],
        );
        container.publish("main", "agent 1.0-1", &[]);

        let first_etc = describe_etc(&container);

        // This comes last, because the daemon can start as soon as it has its image.
        images::load_ours(&container);
        Machine {
            container,
            counted_boots: 1,
            first_etc,
        }
    }

    /// Drains a node as an administrator does, switches its machine off, and deletes it.
    pub(super) async fn retire(&mut self, name: &str) {
        let drain = format!("adm drain {name} --ignore-daemonsets --timeout=120s");
        self.cluster.oc(&drain).await;

        let machine = self.machines.remove(name).unwrap();
        assert_eq!(
            machine.container.boots(),
            machine.counted_boots,
            "{name} has rebooted"
        );
        machine.container.power_off();
        self.cluster.oc(&format!("delete node {name}")).await;
    }

    pub(super) fn host(&self, name: &str) -> &Container {
        &self.machines[name].container
    }

    pub(super) fn first_etc(&self, name: &str) -> &str {
        &self.machines[name].first_etc
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = (&'static str, &Container)> {
        self.machines
            .iter()
            .map(|(name, machine)| (*name, &machine.container))
    }

    /// Waits until the pods of mco-rs run, and the operator has reported this image.
    pub(super) async fn wait_until_running(&self, image: &str) {
        for workload in OUR_WORKLOADS {
            let wait = format!("rollout status --timeout=140s -n {NAMESPACE} {workload}");
            self.cluster.oc(&wait).await;
        }
        self.cluster.wait_for_reported_version(image).await;
    }

    /// Waits as the team does, until all that it has applied has reached every node.
    pub(super) async fn wait_for_rollout(&self) {
        self.cluster.mco("wait --timeout=10m").await;
    }

    async fn wait_for_all_replicas(&self) {
        let are_all_ready = async || self.ledger.ready_replicas() == REPLICAS;
        wait_until("all replicas to be ready", are_all_ready).await;
    }

    /// Ends a step, which must have cost exactly this, and must have kept the web server up.
    ///
    /// The next step begins at the same moment, so a disruption that comes late counts for that one.
    pub(super) async fn reckon(&mut self, step: &str, expected: Cost) {
        self.wait_for_all_replicas().await;
        let mut answers = Vec::new();
        wait_until("the web server to be called", async || {
            answers.extend(self.caller.take_answers());
            !answers.is_empty()
        })
        .await;
        assert!(
            self.observers.try_join_next().is_none(),
            "an observer has ended"
        );

        let page = self.ledger.close();
        let cost = Cost {
            reboots: self.take_reboots(),
            ..page.cost
        };
        let fewest_answers = *answers.iter().min().unwrap();
        let began = std::mem::replace(&mut self.step_began, Instant::now());
        println!(
            "{step}, in {:.0?}: {cost:?}. At least {} replicas were ready, and at least \
             {fewest_answers} answered each of {} calls.",
            began.elapsed(),
            page.fewest_ready_replicas,
            answers.len()
        );

        assert_eq!(cost, expected, "{step}: {:#?}", page.entries);
        assert!(page.most_drained_at_once <= 1, "{step}: {page:?}");
        assert!(
            page.fewest_ready_replicas >= MIN_AVAILABLE,
            "{step}: {page:?}"
        );
        assert!(fewest_answers >= MIN_AVAILABLE, "{step}: {answers:?}");
    }

    fn take_reboots(&mut self) -> usize {
        let mut reboots = 0;
        for machine in self.machines.values_mut() {
            let boots = machine.container.boots();
            reboots += boots - machine.counted_boots;
            machine.counted_boots = boots;
        }
        reboots
    }
}

impl Drop for Fleet {
    /// If the test has failed, prints the end of the log of each pod of mco-rs.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script = "tail -n 40 /var/log/pods/machine-config-system_*/*/*.log";
            for (name, host) in self.hosts() {
                let logs = host
                    .try_sh(script)
                    .unwrap_or_else(|error| error.to_string());
                eprintln!("--- the pods on {name}\n{logs}");
            }
        }
    }
}
