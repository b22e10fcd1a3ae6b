//! A failed call, sorted by what the caller can know about its effect.

use std::error::Error;

/// Why a call to the API server failed. Each message says what to do.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ApiError {
    /// The object changed, appeared or vanished since we read it. Nothing was written, and the watch will tell.
    #[error("cannot {action}: {message}")]
    Stale {
        /// What was tried.
        action: String,
        /// The server's words.
        message: String,
    },
    /// The server said no. Nothing was written.
    #[error("cannot {action}: {message}")]
    Refused {
        /// What was tried.
        action: String,
        /// The HTTP status.
        code: u16,
        /// The server's words, and the remedy.
        message: String,
    },
    /// No clear answer. A write may have happened, or may yet.
    #[error("cannot {action}: {message}; check that the API server is up and can be reached")]
    Unknown {
        /// What was tried.
        action: String,
        /// What went wrong.
        message: String,
    },
    /// We no longer lead, or are shutting down. Nothing was sent.
    #[error("this process has stopped writing")]
    Stopped,
}

impl ApiError {
    pub(crate) fn new(action: &str, error: &kube::Error) -> Self {
        let action = action.to_owned();
        let kube::Error::Api(status) = error else {
            return Self::Unknown {
                action,
                message: root_cause(error),
            };
        };
        // Only its cause names the PodDisruptionBudget that refused an eviction.
        let causes = status.details.iter().flat_map(|details| &details.causes);
        let budgets = causes
            .filter(|cause| cause.reason == "DisruptionBudget")
            .map(|cause| &cause.message);
        let words = std::iter::once(&status.message)
            .chain(budgets)
            .flat_map(|text| text.split_whitespace());
        let message = words.collect::<Vec<_>>().join(" ");
        let missing = status
            .details
            .as_ref()
            .filter(|details| !details.name.is_empty())
            .map(|details| &*details.kind);
        let remedy = match (status.code, missing) {
            (404, Some("namespaces")) => "; create it, or name another with --namespace",
            (409 | 410, _) | (404, Some(_)) => return Self::Stale { action, message },
            (404, None) => {
                "; install the CRDs with: machine-config-operator crds | kubectl apply --server-side -f -"
            }
            (401, _) => "; the credentials were not accepted, so renew those in the kubeconfig",
            (403, _) if message.contains("cannot") => "; grant that permission to this account",
            (400..500, _) if status.code != 408 => "",
            _ => return Self::Unknown { action, message },
        };
        Self::Refused {
            action,
            code: status.code,
            message: format!("{message}{remedy}"),
        }
    }

    /// Whether it is an ordinary part of working from a cache, and not worth a warning.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Stale { .. } | Self::Stopped)
    }

    /// Whether trying again is unlikely to help until someone acts.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Refused { code, .. } if *code != 429)
    }
}

/// The outer layers say only "client error".
fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source())
        .last()
        .unwrap_or(error)
        .to_string()
}
