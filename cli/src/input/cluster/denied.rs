//! A list that the API server has refused.

/// The cause of a failed list, if the server answered and a caller may do without the resource.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum ListDenied {
    /// The account may not list the resource.
    #[error("HTTP 403")]
    Forbidden,
    /// The server has no such resource.
    #[error("HTTP 404")]
    NotFound,
}

impl ListDenied {
    pub(super) fn explain(self, address: &str, resource: &str) -> anyhow::Error {
        let message = match self {
            Self::Forbidden => format!("this account may not list {resource}; ask for that right"),
            Self::NotFound => format!("{address} has no {resource}; check --context"),
        };
        anyhow::Error::new(self).context(message)
    }
}
