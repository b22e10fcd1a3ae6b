//! The controller's three background tasks, and the clients that they share.

use mco_common::{Cluster, Store};
use mco_crds::ClusterOperatorStatus;
use mco_web::HttpClient;

use crate::decide::{
    ApplyInput, ApplyReport, Decision, GraphAnswer, GraphQuery, RetrieveInput, RetrieveOutput,
};
use crate::flags::Settings;
use crate::payloads::Payloads;
use crate::task::TaskRunner;
use crate::verify::Verifier;
use crate::{apply, graph, retrieve};

pub(super) struct Tasks {
    pub(super) graph: TaskRunner<GraphQuery, GraphAnswer>,
    pub(super) retrieve: TaskRunner<RetrieveInput, RetrieveOutput>,
    pub(super) apply: TaskRunner<ApplyInput, ApplyReport>,
    cluster: Cluster,
    operators: Store<ClusterOperatorStatus>,
    http: HttpClient,
    payloads: Payloads,
    verifier: Verifier,
}

impl Tasks {
    pub(super) fn new(
        cluster: &Cluster,
        namespace: &str,
        settings: &Settings,
        operators: &Store<ClusterOperatorStatus>,
    ) -> Self {
        let http = &settings.http;
        let payloads = Payloads::new(cluster, namespace, http, settings.cache.clone());
        let verifier = Verifier::new(cluster, namespace, http, &payloads);
        Self {
            graph: TaskRunner::new(),
            retrieve: TaskRunner::new(),
            apply: TaskRunner::new(),
            cluster: cluster.clone(),
            operators: operators.clone(),
            http: http.clone(),
            payloads,
            verifier,
        }
    }

    /// Starts, restarts or stops each task, so that it works on the input in `decision`.
    pub(super) fn run_for(&mut self, decision: &Decision) {
        self.graph.run_for(decision.query.as_ref(), |io| {
            graph::run(self.http.clone(), io)
        });
        self.retrieve.run_for(decision.retrieve.as_ref(), |io| {
            retrieve::run(self.verifier.clone(), self.payloads.clone(), io)
        });
        self.apply.run_for(decision.apply.as_ref(), |io| {
            apply::run(
                self.cluster.clone(),
                self.operators.clone(),
                self.payloads.clone(),
                decision.apply_mode,
                io,
            )
        });
    }
}
