//! Lists a resource page by page, and turns a failure into a message with a remedy.

use std::collections::BTreeSet;

use anyhow::{anyhow, bail};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::{ListParams, PartialObjectMeta};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::connection::{Connection, OFFLINE_HINT, REQUEST_TIMEOUT};

const PAGE_SIZE: u32 = 200;

/// The cause of a failed list, if the server answered and a caller may do without the resource.
#[derive(Debug, thiserror::Error)]
pub(super) enum ListDenied {
    /// The account may not list the resource.
    #[error("HTTP 403")]
    Forbidden,
    /// The server has no such resource.
    #[error("HTTP 404")]
    NotFound,
}

#[derive(Deserialize)]
struct ListPage<T> {
    items: Vec<T>,
    metadata: ListMetadata,
}

#[derive(Deserialize)]
struct ListMetadata {
    #[serde(rename = "continue")]
    continue_token: Option<String>,
}

impl Connection {
    /// Lists all objects at a URL path. `resource` is their name in messages.
    pub(super) fn list<T>(&self, path: &str, resource: &str) -> anyhow::Result<Vec<T>>
    where
        T: DeserializeOwned,
    {
        self.list_selected(path, resource, ListParams::default())
    }

    pub(super) fn list_selected<T: DeserializeOwned>(
        &self,
        path: &str,
        resource: &str,
        selection: ListParams,
    ) -> anyhow::Result<Vec<T>> {
        let mut items = Vec::new();
        let mut parameters = selection.limit(PAGE_SIZE);
        loop {
            let page = self.get_page(path, resource, &parameters)?;
            items.extend(page.items);

            match page.metadata.continue_token {
                Some(token) if !token.is_empty() => parameters.continue_token = Some(token),
                _ => return Ok(items),
            }
        }
    }

    /// The names of the nodes that a selector matches. The API server reads the selector, so that it
    /// means exactly what it does for kubectl.
    pub(crate) fn select_nodes(&self, selector: &str) -> anyhow::Result<BTreeSet<String>> {
        let selection = ListParams::default().labels(selector);
        let resource = format!("the nodes with the labels {selector:?}");
        let nodes: Vec<PartialObjectMeta<Node>> =
            self.list_selected("/api/v1/nodes", &resource, selection)?;
        Ok(nodes.iter().map(ResourceExt::name_any).collect())
    }

    fn get_page<T: DeserializeOwned>(
        &self,
        path: &str,
        resource: &str,
        parameters: &ListParams,
    ) -> anyhow::Result<ListPage<T>> {
        let request = kube::core::Request::new(path).list(parameters)?;
        match self.run_with_timeout(REQUEST_TIMEOUT, self.client.request(request)) {
            Ok(Ok(page)) => Ok(page),
            Ok(Err(error)) => Err(explain_list_error(error, &self.address, resource)),
            Err(_) => bail!(
                "{} did not answer in {REQUEST_TIMEOUT:?}; try again, {OFFLINE_HINT}",
                self.address
            ),
        }
    }
}

fn explain_list_error(error: kube::Error, address: &str, resource: &str) -> anyhow::Error {
    let kube::Error::Api(status) = &error else {
        let error = anyhow::Error::new(error);
        let cause = error.root_cause();
        return anyhow!("cannot reach {address}: {cause}; check --context, {OFFLINE_HINT}");
    };

    match status.code {
        400 => anyhow!("cannot list {resource}: {}", status.message),
        401 => anyhow!("{address} does not accept your credentials; log in again"),
        403 => {
            let message = format!("this account may not list {resource}; ask for that right");
            anyhow::Error::new(ListDenied::Forbidden).context(message)
        }
        404 => {
            let message = format!("{address} has no {resource}; check --context");
            anyhow::Error::new(ListDenied::NotFound).context(message)
        }
        _ => anyhow!("cannot list {resource}: {}; try again", status.message),
    }
}
