//! A ClusterVersion with a simulated controller, whose background tasks answer at once.
//!
//! An image is named `<version>` or `<version>/<anything>`, and holds that version. An image whose
//! name ends in `/multi` is for several architectures.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use mco_crds::names::condition::UPGRADEABLE;
use mco_crds::{ClusterVersionStatus, Condition, HistoryEntry, Release};
use serde_json::{Value, json};

use crate::decide::{
    ApplyInput, ApplyReport, Candidate, Cause, Decision, ExpectedVersion, GraphAnswer, GraphError,
    GraphQuery, Inputs, Mode, Operators, Problem, RetrieveInput, RetrieveOutput, UnfinishedObject,
    Verification, decide, read_graph,
};
use crate::task::TaskResult;

/// Enough passes for any scenario to reach a steady state.
const PASSES_TO_SETTLE: usize = 5;

pub(super) struct Simulation {
    pub(super) spec: Value,
    pub(super) status: ClusterVersionStatus,
    pub(super) operators: Operators,
    /// The body that the update graph's server sends. Without one, the server answers 500.
    pub(super) graph: Option<Value>,
    pub(super) stored_query: Option<GraphQuery>,
    /// The objects that every pass of the apply task finds unfinished.
    pub(super) unfinished: Vec<UnfinishedObject>,
    pub(super) now: Timestamp,
    release_image: String,
}

/// Setting up a scenario, and acting in it.
impl Simulation {
    /// A new cluster, whose controller has not run yet.
    pub(super) fn new(release_image: &str) -> Self {
        Self {
            spec: json!({}),
            status: ClusterVersionStatus::default(),
            operators: Operators::new(),
            graph: None,
            stored_query: None,
            unfinished: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
            release_image: release_image.into(),
        }
    }

    /// A cluster that has completed these images, oldest first, and has no request.
    pub(super) fn with_history(images: &[impl AsRef<str>]) -> Self {
        let mut cluster = Self::new(images[0].as_ref());
        cluster.settle();
        for image in &images[1..] {
            cluster.request(json!({"image": image.as_ref(), "force": true}));
        }
        cluster.clear_request();
        cluster
    }

    /// Sets `spec.desiredUpdate`, and settles.
    pub(super) fn request(&mut self, update: Value) {
        self.spec["desiredUpdate"] = update;
        self.settle();
    }

    pub(super) fn request_image(&mut self, image: &str) {
        self.request(json!({"image": image}));
    }

    pub(super) fn request_version(&mut self, version: &str) {
        self.request(json!({"version": version}));
    }

    pub(super) fn clear_request(&mut self) {
        self.request(Value::Null);
    }

    /// Moves the clock on, and settles.
    pub(super) fn wait_minutes(&mut self, minutes: i64) {
        self.now += SignedDuration::from_mins(minutes);
        self.settle();
    }

    /// Points the spec at a server that sends `graph`, and settles.
    pub(super) fn follow_graph(&mut self, graph: Value) {
        self.spec["channel"] = "stable".into();
        self.spec["upstream"] = "http://graph".into();
        self.graph = Some(graph);
        self.settle();
    }

    /// Makes a ClusterOperator report `Upgradeable=False`, and settles.
    pub(super) fn report_not_upgradeable(&mut self, operator: &str, reason: &str) {
        let condition = Condition::new(UPGRADEABLE, false)
            .reason(reason)
            .message("fix it");
        self.set_operator_condition(operator, condition);
        self.settle();
    }

    pub(super) fn set_operator_condition(&mut self, operator: &str, condition: Condition) {
        let status = self.operators.entry(operator.into()).or_default();
        status.conditions.set(condition, self.now);
    }

    /// Makes every later pass of the apply task find an object unfinished, with the detail `why`.
    pub(super) fn keep_unfinished(&mut self, name: &str, cause: Cause) {
        self.unfinished.push(UnfinishedObject {
            name: name.into(),
            problem: Problem::new(cause, "why"),
            since: self.now,
        });
    }

    /// Starts a new controller process, and lets it run until nothing changes.
    ///
    /// Every scenario thus also checks that a restart leaves a settled status as it is.
    pub(super) fn settle(&mut self) {
        let mut decision = self.pass(None);
        for _ in 0..PASSES_TO_SETTLE {
            decision = self.pass(Some(&decision));
        }

        let next = self.pass(Some(&decision));
        assert_eq!(decision.status, next.status, "the status must settle");
        let restarted = self.pass(None);
        assert_eq!(
            decision.status, restarted.status,
            "a restart must change nothing"
        );
    }

    /// Makes one decision, and stores its status. The tasks have finished what the `previous`
    /// decision asked of them. A process that has just started has no previous decision.
    pub(super) fn pass(&mut self, previous: Option<&Decision>) -> Decision {
        let spec = serde_json::from_value(self.spec.clone()).unwrap();
        let mut inputs = Inputs {
            spec: &spec,
            generation: 1,
            stored: &self.status,
            release_image: Some(&self.release_image),
            operators: &self.operators,
            verification_config: BTreeMap::new(),
            stored_query: self.stored_query.as_ref(),
            graph: None,
            retrieved: None,
            applied: None,
            now: self.now,
        };
        if let Some(previous) = previous {
            inputs.graph = self.graph_result(previous);
            inputs.retrieved = retrieve_result(previous);
            inputs.applied = self.apply_result(previous);
        }

        let decision = decide(&inputs);
        self.status = decision.status.clone();
        self.stored_query = decision.query.clone();
        decision
    }

    fn graph_result(&self, previous: &Decision) -> Option<TaskResult<GraphQuery, GraphAnswer>> {
        let input = previous.query.clone()?;
        let output = match &self.graph {
            Some(graph) => read_graph(&input, graph.to_string().as_bytes()),
            None => Err(GraphError::HttpStatus(500)),
        };
        Some(TaskResult { input, output })
    }

    fn apply_result(&self, previous: &Decision) -> Option<TaskResult<ApplyInput, ApplyReport>> {
        let input = previous.apply.clone()?;
        let mode = if self.unfinished.is_empty() {
            Mode::Reconcile
        } else {
            previous.apply_mode
        };
        let output = ApplyReport {
            mode,
            total: 3,
            done: 2,
            unfinished: self.unfinished.clone(),
            deleting: Vec::new(),
        };
        Some(TaskResult { input, output })
    }
}

/// Checking the status.
impl Simulation {
    /// Asserts that a condition, written as `<status> <reason>: <message>.`, contains `words`.
    #[track_caller]
    pub(super) fn assert_condition(&self, condition_type: &str, words: &str) {
        let Some(condition) = self.status.conditions.get(condition_type) else {
            panic!("{condition_type} is absent");
        };
        let text = format!(
            "{} {}: {}.",
            condition.status, condition.reason, condition.message
        );
        assert!(text.contains(words), "{condition_type} is {text}");
    }

    #[track_caller]
    pub(super) fn assert_no_condition(&self, condition_type: &str) {
        assert_eq!(self.status.conditions.get(condition_type), None);
    }

    /// Asserts which images the history has, newest first. A partial entry has `(in progress)` or
    /// `(abandoned)` after its image.
    #[track_caller]
    pub(super) fn assert_history(&self, expected: &[&str]) {
        let history: Vec<String> = self.status.history.iter().map(describe_entry).collect();
        assert_eq!(history, expected);
        assert_eq!(self.status.desired.image, self.status.history[0].image);
    }

    /// Asserts that the target was accepted with a risk that contains `words`.
    #[track_caller]
    pub(super) fn assert_accepted_risk(&self, words: &str) {
        let risks = &self.status.history[0].accepted_risks;
        assert!(risks.contains(words), "{risks}");
    }

    /// The images of `status.availableUpdates`.
    pub(super) fn available_images(&self) -> Vec<&str> {
        let available = self.status.available_updates.as_deref().unwrap_or_default();
        let images = available.iter().map(|release| release.image.as_str());
        images.collect()
    }
}

/// An update graph in which the first image leads to each of the others.
pub(super) fn graph_of(images: &[&str]) -> Value {
    let mut nodes = Vec::new();
    for image in images {
        nodes.push(json!({"version": version_of(image), "payload": image}));
    }
    let edges: Value = (1..images.len()).map(|to| json!([0, to])).collect();
    json!({"nodes": nodes, "edges": edges})
}

/// Every release is signed, and expects the ClusterOperator `dns` to report the release's version.
fn retrieve_result(previous: &Decision) -> Option<TaskResult<RetrieveInput, RetrieveOutput>> {
    let input = previous.retrieve.clone()?;
    let image = &input.request.image;
    let version = version_of(image);

    let mut release = Release::new(version, image);
    if image.ends_with("/multi") {
        release.architecture = Release::MULTI.into();
    }
    let output = Ok(Candidate {
        release,
        version: version.parse().unwrap(),
        hash: version.into(),
        verification: Verification::Verified,
        expected_versions: vec![ExpectedVersion {
            operator: "dns".into(),
            version: version.into(),
        }],
    });
    Some(TaskResult { input, output })
}

fn version_of(image: &str) -> &str {
    image.split('/').next().unwrap()
}

fn describe_entry(entry: &HistoryEntry) -> String {
    match (entry.state.as_str(), &entry.completion_time) {
        ("Completed", Some(_)) => entry.image.clone(),
        (_, Some(_)) => format!("{} (abandoned)", entry.image),
        (_, None) => format!("{} (in progress)", entry.image),
    }
}
