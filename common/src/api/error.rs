//! The error of a request to the API server, classified by what the caller can know of its effect.

use std::error::Error;
use std::time::Duration;

use kube::core::Status;

const CREATE_NAMESPACE: &str = "; create it, or name another with --namespace";
const INSTALL_CRDS: &str =
    "; install the CRDs with: machine-config-operator crds | kubectl apply --server-side -f -";
const RENEW_CREDENTIALS: &str =
    "; the credentials were not accepted, so renew those in the kubeconfig";
const GRANT_PERMISSION: &str = "; grant that permission to this account";

/// The cause with which the API server refuses an eviction that a PodDisruptionBudget forbids.
const DISRUPTION_BUDGET: &str = "DisruptionBudget";

/// No `Retry-After` is obeyed for longer than this. The API server's own go up to 32 seconds.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// Why a request to the API server failed. Where there is a remedy, the message includes it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ApiError {
    /// The object was changed, created or deleted after we read it. Nothing was written, and the
    /// watch will deliver the newer state.
    #[error("cannot {action}: {message}")]
    Stale {
        /// What the request tried to do.
        action: String,
        /// The API server's message.
        message: String,
    },
    /// The API server refused the request. Nothing was written.
    #[error("cannot {action}: {message}")]
    Refused {
        /// What the request tried to do.
        action: String,
        /// The HTTP status code.
        code: u16,
        /// The API server's message, followed by the remedy if one is known.
        message: String,
    },
    /// There was no clear answer. A write may have happened, or may still happen later.
    #[error("cannot {action}: {message}; check that the API server is up and can be reached")]
    Unknown {
        /// What the request tried to do.
        action: String,
        /// What went wrong.
        message: String,
    },
    /// This process is no longer the leader, or is shutting down. Nothing was sent.
    #[error("this process has stopped writing")]
    Stopped,
}

impl ApiError {
    /// Classifies an error of kube's client. `action` completes the words "cannot ...".
    pub(crate) fn new(action: &str, error: &kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::from_status(action, status),
            _ => Self::Unknown {
                action: action.into(),
                message: root_cause(error),
            },
        }
    }

    /// The error of a request that we gave up after `deadline`.
    pub(crate) fn unanswered(action: &str, deadline: Duration) -> Self {
        Self::Unknown {
            action: action.into(),
            message: format!("no answer in {deadline:?}"),
        }
    }

    /// Classifies a failure that the API server itself reported.
    fn from_status(action: &str, status: &Status) -> Self {
        let action = action.to_owned();
        let message = one_line_message(status);

        let remedy = match status.code {
            404 => match resource_of_named_object(status) {
                Some("namespaces") => CREATE_NAMESPACE,
                Some(_) => return Self::Stale { action, message },
                // No object is named, so the API server does not know the resource at all.
                None => INSTALL_CRDS,
            },
            409 | 410 => return Self::Stale { action, message },
            401 => RENEW_CREDENTIALS,
            // RBAC says "User ... cannot ...". Admission also answers 403, but in other words.
            403 if message.contains("cannot") => GRANT_PERMISSION,
            // A request that timed out may still have had its effect.
            408 => return Self::Unknown { action, message },
            400..500 => "",
            _ => return Self::Unknown { action, message },
        };
        Self::Refused {
            action,
            code: status.code,
            message: format!("{message}{remedy}"),
        }
    }

    /// Whether the error is a normal result of working from a cache or of shutting down, and so is
    /// not worth a warning.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Stale { .. } | Self::Stopped)
    }

    /// Whether a retry is unlikely to succeed until someone intervenes.
    pub fn is_lasting(&self) -> bool {
        match self {
            Self::Refused { code, .. } => *code != http::StatusCode::TOO_MANY_REQUESTS.as_u16(),
            _ => false,
        }
    }
}

/// How long a busy API server has asked us to wait before the next request, or else zero.
pub(crate) fn retry_after(error: &kube::Error) -> Duration {
    let kube::Error::Api(status) = error else {
        return Duration::ZERO;
    };
    let Some(details) = &status.details else {
        return Duration::ZERO;
    };

    // A PodDisruptionBudget's refusal concerns one pod, and must not hold up other evictions.
    let mut causes = details.causes.iter();
    if causes.any(|cause| cause.reason == DISRUPTION_BUDGET) {
        return Duration::ZERO;
    }
    Duration::from_secs(details.retry_after_seconds.into()).min(MAX_RETRY_AFTER)
}

/// The API server's message, on one line.
fn one_line_message(status: &Status) -> String {
    let mut words: Vec<&str> = status.message.split_whitespace().collect();

    // When a PodDisruptionBudget refuses an eviction, only the cause gives the budget's name.
    if let Some(details) = &status.details {
        for cause in &details.causes {
            if cause.reason == DISRUPTION_BUDGET {
                words.extend(cause.message.split_whitespace());
            }
        }
    }
    words.join(" ")
}

/// If the status is about one named object, the resource of that object, such as `nodes`.
fn resource_of_named_object(status: &Status) -> Option<&str> {
    let details = status.details.as_ref()?;
    if details.name.is_empty() {
        return None;
    }
    Some(&details.kind)
}

/// The message of the innermost error. The outer errors say little more than "client error".
fn root_cause(mut error: &(dyn Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn classify(status: Value) -> ApiError {
        ApiError::from_status("act", &serde_json::from_value(status).unwrap())
    }

    #[test]
    fn a_conflict_or_a_deleted_object_is_routine() {
        let deleted = json!({"code": 404, "details": {"kind": "nodes", "name": "a"}});

        assert!(classify(json!({"code": 409})).is_routine());
        assert!(classify(json!({"code": 410})).is_routine());
        assert!(classify(deleted).is_routine());
    }

    #[test]
    fn a_missing_namespace_or_resource_comes_with_its_remedy() {
        let details = json!({"kind": "namespaces", "name": "a"});

        let no_namespace = classify(json!({"code": 404, "details": details}));
        let no_resource = classify(json!({"code": 404}));

        assert!(no_namespace.to_string().ends_with(CREATE_NAMESPACE));
        assert!(no_resource.to_string().ends_with(INSTALL_CRDS));
    }

    #[test]
    fn a_timeout_or_a_server_error_leaves_the_effect_unknown() {
        for code in [408, 500, 504] {
            let error = classify(json!({"code": code}));

            assert!(matches!(error, ApiError::Unknown { .. }), "{code}");
        }
    }

    #[test]
    fn a_wait_is_obeyed_up_to_a_limit_unless_it_comes_from_a_disruption_budget() {
        let wait = |details: Value| {
            let status = serde_json::from_value(json!({"code": 429, "details": details}));
            retry_after(&kube::Error::Api(status.unwrap())).as_secs()
        };
        let causes = json!([{"reason": "DisruptionBudget"}]);

        assert_eq!(wait(json!({"retryAfterSeconds": 4})), 4);
        assert_eq!(wait(json!({"retryAfterSeconds": 86_400})), 60);
        assert_eq!(wait(json!({"retryAfterSeconds": 10, "causes": causes})), 0);
    }

    #[test]
    fn a_refused_eviction_names_its_budget_and_can_be_retried() {
        let cause = json!({"reason": "DisruptionBudget", "message": "Budget web\nneeds 2."});
        let status = json!({"code": 429, "message": "No.", "details": {"causes": [cause]}});

        let error = classify(status);

        assert_eq!(error.to_string(), "cannot act: No. Budget web needs 2.");
        assert!(!error.is_lasting());
    }
}
