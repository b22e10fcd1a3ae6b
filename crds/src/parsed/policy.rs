//! A RolloutPolicy's spec, checked. Any fault in it holds the rollout, since each part is there to hold something back.

use crate::{
    AfterTimeout, Gate, LabelSelector, ObjectGate, OnFailure, Order, PrometheusGate,
    RolloutPolicySpec, Selector,
};
use jiff::SignedDuration;
use serde_json::Value;

use super::spec::fault;
use super::{Node, Schedule};
use crate::diagnostic::{Diagnostic, FieldPath};
use crate::diagnostic::{abridged, quoted};

const LONGEST: SignedDuration = SignedDuration::from_hours(90 * 24);

/// A checked RolloutPolicy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Policy {
    /// The first nodes.
    pub canaries: Option<Canaries>,
    /// Whether a failure is rolled back.
    pub rolls_back: bool,
    /// How long a node has after its drain.
    pub node_timeout: SignedDuration,
    /// When nodes may start.
    pub schedule: Schedule,
    /// Each gate's name and check.
    pub gates: Vec<(String, Check)>,
    /// Which nodes go first.
    pub order: Order,
    /// How long a drain may take, and what follows.
    pub drain: Option<(SignedDuration, AfterTimeout)>,
    /// What is valid, but probably not what its author meant.
    pub warnings: Vec<Diagnostic>,
}

/// Who goes first, and for how long.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Canaries {
    /// How many.
    pub count: usize,
    /// How long they must stay healthy.
    pub soak: SignedDuration,
    selector: Option<Selector>,
}

impl Canaries {
    /// Whether a node may be one.
    pub fn take(&self, node: &Node) -> bool {
        self.selector
            .as_ref()
            .is_none_or(|selector| selector.matches(|key| node.labels.get(key)))
    }
}

/// What a gate looks at. Names in it are safe in a URL.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Check {
    /// All these pods are Ready.
    Pods {
        /// Empty for all.
        namespace: String,
        /// Their labels.
        selector: Selector,
        /// How many there must be.
        least: usize,
    },
    /// It has exactly one of `condition` and `field`.
    Object(ObjectGate),
    /// The query finds nothing.
    Prometheus(PrometheusGate),
}

/// A node's place by `order.byLabel`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Its value is a whole number.
    Number(i64),
    /// It is something else.
    Text(Box<str>),
    /// It lacks the label, or there is no such order.
    Last,
}

impl Rank {
    /// That of a node.
    pub fn of(node: &Node, order: &Order) -> Self {
        let value = order.by_label.as_ref().and_then(|key| node.labels.get(key));
        value.map_or(Self::Last, |value| {
            value
                .parse()
                .map_or_else(|_| Self::Text(value.into()), Self::Number)
        })
    }
}

impl Policy {
    /// Reads any JSON as a policy's spec.
    pub fn read(spec: &Value) -> Result<Self, Diagnostic> {
        let warnings = super::schedule::doubtful_windows(spec);
        let spec: RolloutPolicySpec = super::spec::typed(spec, 3)?;
        let at = |key| FieldPath::spec().key(key);
        let canaries = spec.canary.as_ref().map(|canary| {
            let count = usize::try_from(canary.nodes)
                .ok()
                .filter(|count| *count > 0);
            Ok(Canaries {
                count: count.ok_or_else(|| {
                    fault(
                        at("canary").key("nodes"),
                        "it is less than 1".into(),
                        "write 1 or more",
                    )
                })?,
                soak: duration(at("canary").key("soak"), &canary.soak)?,
                selector: canary
                    .selector
                    .as_ref()
                    .map(|it| selector(at("canary").key("selector"), it))
                    .transpose()?,
            })
        });
        let drain = spec.drain.as_ref().map(|it| {
            Ok((
                limit(at("drain").key("timeout"), &it.timeout)?,
                it.after_timeout,
            ))
        });
        let gate = |(index, gate): (_, &Gate)| {
            Ok((
                gate.name.clone(),
                check(at("gates").index(index, Some(&gate.name)), gate)?,
            ))
        };
        spec.order
            .by_label
            .iter()
            .try_for_each(|key| name(at("order").key("byLabel"), key, 1))?;
        Ok(Self {
            canaries: canaries.transpose()?,
            rolls_back: spec.on_failure == OnFailure::Rollback,
            node_timeout: limit(at("nodeTimeout"), &spec.node_timeout)?,
            schedule: Schedule::new(&spec)?,
            gates: spec
                .gates
                .iter()
                .enumerate()
                .map(gate)
                .collect::<Result<_, _>>()?,
            drain: drain.transpose()?,
            order: spec.order,
            warnings,
        })
    }
}

fn duration(field: FieldPath, text: &str) -> Result<SignedDuration, Diagnostic> {
    let is_plain = text
        .bytes()
        .all(|c| c.is_ascii_digit() || b".hms".contains(&c));
    let parsed = text
        .parse()
        .ok()
        .filter(|time| is_plain && *time <= LONGEST);
    parsed.ok_or_else(|| {
        fault(
            field,
            format!("{} is invalid", quoted(text)),
            "write a time such as 90s, 10m or 1h30m, up to 2160h",
        )
    })
}

/// Elsewhere a timeout of zero means none. Here it would fail every node.
fn limit(field: FieldPath, text: &str) -> Result<SignedDuration, Diagnostic> {
    Some(duration(field.clone(), text)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| fault(field, "it is zero".into(), "write a longer time"))
}

fn selector(field: FieldPath, labels: &LabelSelector) -> Result<Selector, Diagnostic> {
    let checked = super::spec::selector(&field, Some(labels))?;
    let pairs = labels
        .match_labels
        .iter()
        .map(|(key, value)| (key, std::slice::from_ref(value)));
    for (key, values) in pairs.chain(
        labels
            .match_expressions
            .iter()
            .map(|test| (&test.key, &test.values[..])),
    ) {
        name(field.clone(), key, 1)?;
        values
            .iter()
            .filter(|value| !value.is_empty())
            .try_for_each(|value| name(field.clone(), value, 0))?;
    }
    Some(checked)
        .filter(|checked| !checked.is_empty())
        .ok_or_else(|| {
            fault(
                field,
                "it is empty, and so matches nothing".into(),
                "name a label",
            )
        })
}

fn name(field: FieldPath, text: &str, slashes: usize) -> Result<(), Diagnostic> {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
    };
    match text.splitn(slashes + 1, '/').all(is_word) {
        true => Ok(()),
        false => Err(fault(
            field,
            format!("{} is not a name", quoted(&abridged(text))),
            "write letters, digits and -._",
        )),
    }
}

fn check(at: FieldPath, gate: &Gate) -> Result<Check, Diagnostic> {
    let namespace = |kind, text: &str| {
        if text.is_empty() {
            Ok(())
        } else {
            name(at.key(kind).key("namespace"), text, 0)
        }
    };
    match (&gate.pods, &gate.object, &gate.prometheus) {
        (Some(pods), None, None) => Ok(Check::Pods {
            namespace: namespace("pods", &pods.namespace).map(|()| pods.namespace.clone())?,
            selector: selector(at.key("pods").key("selector"), &pods.selector)?,
            least: usize::try_from(pods.min_ready).unwrap_or_default(),
        }),
        (None, Some(object), None) if object.condition.is_some() == object.field.is_some() => {
            Err(fault(
                at.key("object"),
                "it does not say what to look at".into(),
                "set exactly one of condition and field",
            ))
        }
        (None, Some(object), None) => {
            name(at.key("object").key("apiVersion"), &object.api_version, 1)?;
            name(at.key("object").key("name"), &object.name, 0)?;
            namespace("object", &object.namespace).map(|()| Check::Object(object.clone()))
        }
        (None, None, Some(query))
            if query.url.starts_with("http://") || query.url.starts_with("https://") =>
        {
            Ok(Check::Prometheus(query.clone()))
        }
        (None, None, Some(_)) => Err(fault(
            at.key("prometheus").key("url"),
            "it has no scheme".into(),
            "begin it with http:// or https://",
        )),
        _ => Err(fault(
            at,
            "it is not of one kind".into(),
            "set exactly one of pods, object and prometheus",
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_fault_names_its_field() {
        let gate = |kind: &str, check| json!({"gates": [{"name": "g", kind: check}]});
        let object =
            |name| json!({"apiVersion": "v1", "kind": "Pod", "name": name, "condition": "Ready"});
        for (spec, words) in [
            (
                json!({"timeZone": "Europe/Berlinn"}),
                r#"spec.timeZone: "Europe/Berlinn" is not a time zone"#,
            ),
            (json!({"timeZone": "Etc/Unknown"}), "spec.timeZone"),
            (json!({"canary": {"soak": "10"}}), "spec.canary.soak"),
            (json!({"canary": {"soak": "-1m"}}), "spec.canary.soak"),
            (json!({"canary": {"soak": "99999999h"}}), "spec.canary.soak"),
            (json!({"canary": {"nodes": 0}}), "spec.canary.nodes"),
            (
                json!({"canary": {"selector": {}}}),
                "spec.canary.selector: it is empty",
            ),
            (
                json!({"canary": {"selector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}}),
                "selector.matchExpressions[0]",
            ),
            (json!({"nodeTimeout": "0s"}), "spec.nodeTimeout: it is zero"),
            (json!({"onFailure": "rollback"}), "spec.onFailure"),
            (
                json!({"windows": [{"start": "22:00", "end": "24:00"}]}),
                "spec.windows[0].end",
            ),
            (
                json!({"windows": [{"days": ["Saturday"], "start": "22:00", "end": "23:00"}]}),
                "spec.windows[0].days",
            ),
            (
                json!({"freezes": [{"from": "2027-02-30", "until": "2027-03-01"}]}),
                "spec.freezes[0].from",
            ),
            (
                json!({"freezes": [{"from": "2027-12-20", "until": "2027-01-04"}]}),
                "spec.freezes[0].until",
            ),
            (json!({"order": {"byLabel": "a b"}}), "spec.order.byLabel"),
            (json!({"gates": [{"name": "g"}]}), "exactly one of pods"),
            (
                gate("pods", json!({"selector": {"matchLabels": {"a": "b,c=d"}}})),
                "pods.selector",
            ),
            (gate("object", object("../../secrets/a")), "object.name"),
            (
                gate(
                    "prometheus",
                    json!({"url": "prometheus:9090", "query": "up"}),
                ),
                "prometheus.url",
            ),
        ] {
            let said = Policy::read(&spec).unwrap_err().to_string();
            assert!(said.contains(words), "{said}");
        }
        assert!(
            Policy::read(&json!({"canary": {"soak": "0s"}, "drain": {"timeout": "1h30m"}})).is_ok()
        );
    }
}
