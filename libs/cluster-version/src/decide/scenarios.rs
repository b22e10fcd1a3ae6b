//! Stories told to the pure core. Jobs answer at once, from a table of images.

use jiff::SignedDuration;
use mco_crds::Release;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::preconditions::Signature;
use super::progress::{Cause, Holdup};
use super::updates::Failure;
use super::*;

struct Story {
    spec: Value,
    status: ClusterVersionStatus,
    first: String,
    operators: Operators,
    /// The graph's body, or else it answers 500.
    graph: Option<Value>,
    listed: Option<Query>,
    /// What stands in the way of every pass, and since when.
    holdups: Vec<(Holdup, Timestamp)>,
    now: Timestamp,
}

/// An image is named `<version>` or `<version>/<anything>`.
fn retrieve(Retrieval { request, .. }: &Retrieval) -> Result<Candidate, Refusal> {
    let version = request.image.split('/').next().unwrap();
    let mut release = Release::new(version, &request.image);
    release.architecture = if request.image.ends_with("/multi") {
        Release::MULTI
    } else {
        ""
    }
    .into();
    let expects = vec![("dns".into(), version.into())];
    Ok(Candidate {
        release,
        version: version.parse().unwrap(),
        hash: version.into(),
        signature: Signature::Good,
        expects,
    })
}

impl Story {
    fn new(first: &str) -> Self {
        Self {
            spec: json!({}),
            status: ClusterVersionStatus::default(),
            first: first.into(),
            operators: Operators::new(),
            graph: None,
            listed: None,
            holdups: Vec::new(),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    /// These versions have been completed, oldest first.
    fn after(versions: &[&str]) -> Self {
        let mut story = Self::new(versions[0]);
        story.settle();
        for version in &versions[1..] {
            story.ask(json!({"image": version, "force": true}));
        }
        story.ask(Value::Null);
        story
    }

    /// One pass. A process that has just started has heard from no job.
    fn pass(&mut self, jobs: Option<&Decision>) -> Decision {
        let answer = |query: &Query| match &self.graph {
            Some(graph) => query.read(graph.to_string().as_bytes()),
            None => Err(Failure::new("ResponseFailed", "500")),
        };
        let report = |(work, mode): (Work, Mode)| {
            let mode = if self.holdups.is_empty() {
                Mode::Reconcile
            } else {
                mode
            };
            (
                work,
                Report {
                    mode,
                    total: 3,
                    done: 2,
                    holdups: self.holdups.clone(),
                    deleting: Vec::new(),
                },
            )
        };
        let facts = Facts {
            spec: &serde_json::from_value(self.spec.clone()).unwrap(),
            generation: 1,
            stored: &self.status,
            release_image: Some(&self.first),
            operators: &self.operators,
            keys: BTreeMap::new(),
            listed: self.listed.as_ref(),
            answer: jobs
                .and_then(|jobs| jobs.query.clone())
                .map(|query| (query.clone(), answer(&query))),
            retrieved: jobs
                .and_then(|jobs| jobs.retrieval.clone())
                .map(|wanted| (wanted.clone(), retrieve(&wanted))),
            applied: jobs.and_then(|jobs| jobs.work.clone()).map(report),
            now: self.now,
        };
        let decision = facts.decide();
        (self.status, self.listed) = (decision.status.clone(), decision.query.clone());
        decision
    }

    /// Starts a new process, and lets it run until nothing changes.
    fn settle(&mut self) -> &mut Self {
        let mut decision = self.pass(None);
        for _ in 0..5 {
            decision = self.pass(Some(&decision));
        }
        assert_eq!(decision.status, self.pass(Some(&decision)).status);
        assert_eq!(
            decision.status,
            self.pass(None).status,
            "a restart must change nothing"
        );
        self
    }

    fn ask(&mut self, update: Value) -> &mut Self {
        self.spec["desiredUpdate"] = update;
        self.settle()
    }

    fn to(&mut self, image: &str) -> &mut Self {
        self.ask(json!({"image": image}))
    }

    fn wait(&mut self, minutes: i64) -> &mut Self {
        self.now += SignedDuration::from_mins(minutes);
        self.settle()
    }

    fn hold(&mut self, name: &str, cause: Cause) -> &mut Self {
        self.holdups.push((
            Holdup {
                name: name.into(),
                cause,
                detail: "why".into(),
            },
            self.now,
        ));
        self
    }

    fn object(&mut self, operator: &str, reason: &str) -> &mut Self {
        let objection = Condition::new(UPGRADEABLE, false)
            .reason(reason)
            .message("mend it");
        self.operators
            .entry(operator.into())
            .or_default()
            .conditions
            .set(objection, self.now);
        self.settle()
    }

    fn follow(&mut self, graph: Value) -> &mut Self {
        (self.spec["channel"], self.spec["upstream"], self.graph) =
            ("stable".into(), "http://graph".into(), Some(graph));
        self.settle()
    }

    #[track_caller]
    fn says(&mut self, type_: &str, words: &str) -> &mut Self {
        let condition = self.status.conditions.get(type_);
        let said = condition.map_or("absent".into(), |it| {
            format!("{} {}: {}.", it.status, it.reason, it.message)
        });
        assert!(said.contains(words), "{type_} is {said}");
        self
    }

    /// A partial entry has a mark: `?` while it is open, and `!` once it is closed.
    #[track_caller]
    fn has(&mut self, history: &str) -> &mut Self {
        let mark = |entry: &mco_crds::HistoryEntry| match (&*entry.state, &entry.completion_time) {
            ("Completed", Some(_)) => entry.image.clone(),
            (_, time) => format!("{}{}", entry.image, if time.is_some() { "!" } else { "?" }),
        };
        assert_eq!(
            self.status
                .history
                .iter()
                .map(mark)
                .collect::<Vec<_>>()
                .join(" "),
            history
        );
        assert_eq!(self.status.desired.image, self.status.history[0].image);
        self
    }

    #[track_caller]
    fn risked(&mut self, words: &str) -> &mut Self {
        let risks = &self.status.history[0].accepted_risks;
        assert!(
            risks.contains(words) && risks.is_empty() == words.is_empty(),
            "{risks}"
        );
        self
    }

    fn available(&self) -> Vec<&str> {
        self.status
            .available_updates
            .iter()
            .flatten()
            .map(|release| release.image.as_str())
            .collect()
    }
}

/// The first image leads to each of the others.
fn graph(images: &[&str]) -> Value {
    let node = |image: &&str| json!({"version": image.split('/').next(), "payload": image});
    json!({"nodes": Value::from_iter(images.iter().map(node)), "edges": Value::from_iter((1..images.len()).map(|to| json!([0, to])))})
}

fn risk(name: &str, rule: Value) -> Value {
    json!({"name": name, "message": "It hurts.", "url": "https://example.com/risk", "matchingRules": [rule]})
}

#[test]
fn a_version_that_is_only_in_the_history_is_invalid_and_the_message_gives_its_image() {
    let mut story = Story::after(&["4.2.0/old", "4.2.1"]);
    story
        .ask(json!({"version": "4.2.0"}))
        .says("Invalid", "ask for the image 4.2.0/old")
        .has("4.2.1 4.2.0/old");
}

#[test]
fn an_unknown_version_is_invalid_and_changes_nothing() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .ask(json!({"version": "4.9.9"}))
        .says("Invalid", "True InvalidClusterVersion")
        .has("4.2.1");
    story
        .says(
            "Progressing",
            "False InvalidClusterVersion: Stopped at 4.2.1",
        )
        .says("ReleaseAccepted", "True");
    story
        .ask(json!({"version": "v4"}))
        .says("Invalid", "must be a semantic version");
    story
        .ask(json!({}))
        .says("Invalid", "must specify architecture, version, or image");
    story
        .ask(json!({"version": "4.2.1"}))
        .says("Invalid", "absent")
        .says("Progressing", "Cluster version is 4.2.1");
    story
        .follow(graph(&["4.2.1", "4.2.2/a", "4.2.2/b"]))
        .ask(json!({"version": "4.2.2"}))
        .says("Invalid", "multiple possible");
}

#[test]
fn bad_settings_are_invalid_and_no_graph_is_asked() {
    for (field, value, reason) in [
        ("upstream", "not a url", "InvalidURI"),
        ("clusterID", "mine", "InvalidID"),
        (
            "clusterID",
            "00000000-0000-1000-8000-000000000000",
            "InvalidID",
        ),
    ] {
        let mut story = Story::after(&["4.2.1"]);
        story.follow(graph(&["4.2.1"])).spec[field] = value.into();
        story
            .settle()
            .says("Invalid", field)
            .says("RetrievedUpdates", reason);
    }
}

#[test]
fn a_version_resolves_through_the_graph_and_stays_valid_once_it_is_the_target() {
    let mut story = Story::after(&["4.2.1"]);
    assert_eq!(
        story
            .follow(graph(&["4.2.1", "4.2.2/a", "4.2.10"]))
            .available(),
        ["4.2.10", "4.2.2/a"]
    );
    story
        .ask(json!({"version": "4.2.2"}))
        .has("4.2.2/a 4.2.1")
        .risked("")
        .says("Invalid", "absent");
    assert_eq!(story.status.available_updates, None);
}

#[test]
fn a_refused_downgrade_stays_refused_over_restarts_and_clearing_it_adds_no_entry() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .to("4.1.0")
        .settle()
        .says("ReleaseAccepted", "False PreconditionChecks")
        .says("ReleaseAccepted", "LowDesiredVersion");
    story
        .has("4.2.1")
        .says("Progressing", "False")
        .says("Failing", "False");
    story
        .ask(Value::Null)
        .says("ReleaseAccepted", "True PayloadLoaded")
        .has("4.2.1");
}

#[test]
fn the_only_way_back_is_the_previous_version_of_the_same_minor() {
    Story::after(&["4.2.0", "4.2.1"])
        .to("4.2.0")
        .has("4.2.0 4.2.1 4.2.0");
    Story::after(&["4.1.9", "4.2.1"])
        .to("4.1.9")
        .says("ReleaseAccepted", "LowDesiredVersion")
        .has("4.2.1 4.1.9");
    Story::after(&["4.2.0", "4.2.1", "4.2.2"])
        .to("4.2.0")
        .says("ReleaseAccepted", "LowDesiredVersion");
    Story::after(&["4.2.1"])
        .to("4.2.1-rc.1")
        .says("ReleaseAccepted", "LowDesiredVersion");
    Story::after(&["4.2.1+b"])
        .to("4.2.1+a")
        .has("4.2.1+a 4.2.1+b");
}

#[test]
fn a_giant_hop_needs_force() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .to("4.4.0")
        .says("ReleaseAccepted", "MultipleMinorVersionsUpdate");
    story
        .to("5.1.0")
        .says("ReleaseAccepted", "MajorVersionUpdate")
        .has("4.2.1");
    story
        .ask(json!({"image": "5.1.0", "force": true}))
        .risked("Forced through blocking failures: Multiple precondition");
    Story::after(&["4.22.0"]).to("5.0.0").has("5.0.0 4.22.0");
}

#[test]
fn an_objecting_operator_holds_a_minor_upgrade_until_it_recovers_and_lets_a_patch_through() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .says("Upgradeable", "absent")
        .object("machine-config", "DegradedPool")
        .says("Upgradeable", "False DegradedPool");
    story
        .to("4.3.0")
        .says("ReleaseAccepted", r#"because of "DegradedPool""#)
        .to("4.2.2")
        .has("4.2.2 4.2.1");
    story
        .to("4.3.0")
        .object("dns", "Slow")
        .says("Upgradeable", "ClusterOperatorsNotUpgradeable")
        .has("4.2.2 4.2.1");
    story.operators.clear();
    story
        .settle()
        .has("4.3.0 4.2.2 4.2.1")
        .says("Upgradeable", "absent");
}

#[test]
fn overrides_hold_a_minor_upgrade_and_are_a_risk_of_a_patch() {
    let mut story = Story::after(&["4.2.1"]);
    story.spec["overrides"] = json!([{"kind": "ConfigMap", "name": "a", "unmanaged": true}]);
    story
        .to("4.3.0")
        .says("ReleaseAccepted", "ClusterVersionOverrides")
        .to("4.2.2")
        .risked("ClusterVersionOverridesSet");
    story
        .object("dns", "Slow")
        .says("Upgradeable", "MultipleReasons");
}

#[test]
fn an_update_that_no_graph_lists_is_accepted_with_the_risk_recorded() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .to("4.2.2")
        .risked("NoChannel")
        .says("RetrievedUpdates", "False NoChannel");
    story
        .follow(graph(&["4.2.2"]))
        .to("4.2.3")
        .risked("UnknownUpdate")
        .says("RetrievedUpdates", "VersionNotFound");
}

#[test]
fn an_update_under_way_can_be_retargeted_to_a_patch_but_not_to_the_next_minor() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .hold("dns", Cause::Updating)
        .to("4.3.0")
        .to("4.4.0")
        .says("ReleaseAccepted", "ClusterVersionUpdating");
    story
        .has("4.3.0? 4.2.1")
        .to("4.3.1")
        .has("4.3.1? 4.3.0! 4.2.1")
        .risked("MinorVersionClusterUpdateInProgress");
}

#[test]
fn clearing_an_accepted_request_undoes_nothing_and_neither_does_an_old_release_image() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .hold("dns", Cause::Updating)
        .to("4.2.2")
        .ask(Value::Null)
        .has("4.2.2? 4.2.1")
        .holdups
        .clear();
    story.settle().has("4.2.2 4.2.1");
}

#[test]
fn a_move_to_multi_resolves_to_the_same_version_and_is_an_entry_of_its_own() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .follow(graph(&["4.2.1/multi", "4.2.2/multi"]))
        .hold("machine-config", Cause::Updating);
    story
        .ask(json!({"architecture": "Multi", "version": "4.2.1"}))
        .has("4.2.1/multi? 4.2.1");
    story
        .says("Progressing", "waiting on machine-config")
        .says("ReleaseAccepted", r#"architecture="Multi""#);
    assert!(
        story.listed.as_ref().unwrap().url.contains("arch=multi")
            && story.available() == ["4.2.2/multi"]
    );
}

#[test]
fn a_wait_is_no_failure_but_a_long_one_is_pointed_out() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .hold("machine-config", Cause::Updating)
        .to("4.2.2")
        .wait(89)
        .says("Failing", "False");
    story.says(
        "Progressing",
        "Working towards 4.2.2: 2 of 3 done (66% complete), waiting on machine-config (why).",
    );
    story
        .wait(1)
        .says("Failing", "Unknown SlowClusterOperator")
        .says("Progressing", "over 90 minutes which is longer");
    story.says("Available", "True : Done applying 4.2.1");
}

#[test]
fn a_degraded_operator_fails_an_update_after_forty_minutes_and_a_settled_cluster_at_once() {
    let mut story = Story::after(&["4.2.1"]);
    story
        .hold("dns", Cause::Degraded(Some(Timestamp::UNIX_EPOCH)))
        .wait(100)
        .says("Failing", "True ClusterOperatorDegraded");
    story.says(
        "Progressing",
        "False ClusterOperatorDegraded: Error while reconciling 4.2.1: the cluster operator dns is",
    );
    story
        .to("4.2.2")
        .wait(39)
        .says("Failing", "False")
        .says("Progressing", "waiting up to 40 minutes on dns");
    story.wait(1).says(
        "Progressing",
        "Unable to apply 4.2.2: wait has exceeded 40 minutes for these operators: dns",
    );
    story
        .hold("b", Cause::NotAvailable)
        .hold("a", Cause::NotAvailable)
        .settle()
        .says("Failing", "True MultipleErrors");
    story.holdups.remove(0);
    story.settle().says(
        "Failing",
        "ClusterOperatorsNotAvailable: Cluster operators a, b are not available",
    );
}

#[test]
fn a_request_waits_for_the_install_unless_it_is_forced() {
    let mut story = Story::new("4.2.1");
    story
        .hold("dns", Cause::NotAvailable)
        .to("4.2.2")
        .has("4.2.1?")
        .says("Available", "False")
        .holdups
        .clear();
    story.settle().has("4.2.2 4.2.1");
    Story::new("4.2.1")
        .hold("dns", Cause::NotAvailable)
        .ask(json!({"image": "4.2.2", "force": true}))
        .has("4.2.2? 4.2.1!");
}

#[test]
fn risks_keep_an_update_out_of_the_list_and_are_recorded_if_it_is_taken() {
    let (always, query) = (
        json!({"type": "Always"}),
        json!({"type": "PromQL", "promql": {"promql": "up"}}),
    );
    let mut graph = graph(&[
        "4.2.1", "4.2.2", "4.2.3", "4.2.4", "4.2.5", "4.2.6", "4.2.7",
    ]);
    let edge = |to, risks: Value| json!({"edges": [{"from": "4.2.1", "to": to}], "risks": risks});
    graph["conditionalEdges"] = json!([
        edge("4.2.2", json!([risk("Fire", always.clone())])),
        edge("4.2.3", json!([risk("Flood", query.clone())])),
        edge(
            "4.2.4",
            json!([risk("no reason", always.clone()), risk("Flood", query)])
        ),
        edge("4.2.5", json!([risk("Novel", json!({"type": "Novel"}))])),
        edge("4.2.6", json!([risk("Fire", always.clone())])),
        edge("4.2.6", json!([risk("Twice", always)])),
    ]);
    let mut story = Story::after(&["4.2.1"]);
    assert_eq!(story.follow(graph).available(), ["4.2.7"]);
    let verdicts = story.status.conditional_updates.iter().map(|update| {
        let verdict = update.conditions.get("Recommended").unwrap();
        format!(
            "{} {} {}",
            update.release.version, verdict.status, verdict.reason
        )
    });
    assert_eq!(
        verdicts.collect::<Vec<_>>(),
        [
            "4.2.4 False MultipleReasons",
            "4.2.3 Unknown EvaluationFailed",
            "4.2.2 False Fire"
        ]
    );
    story
        .ask(json!({"version": "4.2.2"}))
        .says("Invalid", "known risks")
        .to("4.2.2")
        .risked("It hurts. https://example.com/risk");
}

#[test]
fn the_lists_outlive_a_failing_graph_for_a_day_but_not_a_change_of_channel() {
    for is_channel_changed in [false, true] {
        let mut story = Story::after(&["4.2.1"]);
        story.follow(graph(&["4.2.1", "4.2.2"])).graph = None;
        assert_eq!(
            story
                .settle()
                .wait(23 * 60)
                .says("RetrievedUpdates", "False ResponseFailed")
                .available(),
            ["4.2.2"]
        );
        story.spec["channel"] = if is_channel_changed { "fast" } else { "stable" }.into();
        story
            .wait(if is_channel_changed { 0 } else { 60 })
            .says("RetrievedUpdates", "False ResponseFailed");
        assert_eq!(story.status.available_updates, None);
    }
}

#[test]
fn a_graph_that_makes_no_sense_is_reported() {
    let nodes = json!([{"version": "4.2.1", "payload": "a"}]);
    let to_nowhere = json!([{"edges": [{"from": "4.2.1", "to": "9.9.9"}]}]);
    for graph in [
        json!("text"),
        json!({"nodes": nodes, "edges": [[0, 7]]}),
        json!({"nodes": nodes, "conditionalEdges": to_nowhere}),
    ] {
        Story::after(&["4.2.1"])
            .follow(graph)
            .says("RetrievedUpdates", "False ResponseInvalid");
    }
}

#[test]
fn a_blanked_record_does_not_open_the_way_back() {
    let mut story = Story::after(&["4.2.1"]);
    story.status.desired = Release::new("", "4.1.0");
    story
        .to("4.1.0")
        .says("ReleaseAccepted", "LowDesiredVersion")
        .has("4.2.1");
    story.status.history[0].version.clear();
    story
        .settle()
        .says("ReleaseAccepted", "InvalidCurrentVersion")
        .has("4.2.1");

    let mut story = Story::new("4.1.0");
    story.operators.insert(
        "dns".into(),
        serde_json::from_value(json!({"versions": [{"name": "operator", "version": "4.2.1"}]}))
            .unwrap(),
    );
    assert_eq!(
        story
            .settle()
            .says("ReleaseAccepted", "dns runs 4.2.1")
            .status
            .history,
        []
    );
}

#[test]
fn pruning_keeps_the_first_the_latest_and_the_ends_of_each_minor() {
    let versions: Vec<_> = (0..130)
        .map(|n| format!("4.{}.{}", n / 10, n % 10))
        .collect();
    let story = Story::after(&versions.iter().map(String::as_str).collect::<Vec<_>>());
    let has = |version: &str| {
        story
            .status
            .history
            .iter()
            .any(|entry| entry.version == version)
    };
    assert_eq!(
        (
            story.status.history.len(),
            &*story.status.history[99].version
        ),
        (100, "4.0.0")
    );
    assert_eq!(
        ["4.12.9", "4.1.9", "4.2.0", "4.2.5"].map(has),
        [true, true, true, false]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    /// Requests, objections, waits and restarts come in any order, and between any two passes.
    #[test]
    fn without_force_the_target_never_skips_a_minor_goes_back_one_or_passes_an_objection(
        steps in prop::collection::vec((0..6u8, 0..5u64, 0..3u64), 1..60),
    ) {
        let (mut story, mut jobs) = (Story::after(&["4.2.1"]), None);
        let minor = |story: &Story| story.status.desired.version.parse::<semver::Version>().unwrap().minor;
        for (step, y, z) in steps {
            match step {
                0 => story.spec["desiredUpdate"] = json!({"image": format!("4.{y}.{z}")}),
                1 => jobs = None,
                2 if z == 0 => story.operators.entry("dns".into()).or_default().conditions.set(Condition::new(UPGRADEABLE, y > 2), story.now),
                3 if z == 0 => _ = story.hold("dns", Cause::Updating),
                3 => story.holdups.clear(),
                _ => {}
            }
            let (before, is_objected) = (minor(&story), story.operators.values().any(|it| !it.conditions.holds(UPGRADEABLE)));
            jobs = Some(story.pass(jobs.as_ref()));
            let may_rise = !is_objected && story.status.history.get(1).is_some_and(|entry| entry.state == "Completed");
            prop_assert!(minor(&story) == before || may_rise && minor(&story) == before + 1);
        }
    }
}
