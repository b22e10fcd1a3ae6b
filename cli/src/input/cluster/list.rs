//! Lists a resource, and turns a failure into a message with a remedy.

use std::collections::BTreeSet;

use anyhow::{anyhow, bail};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::{ListParams, PartialObjectMeta};
use serde::de::DeserializeOwned;

use super::connection::{Connection, OFFLINE_HINT};
use super::denied::ListDenied;
use super::mirror::Listing;
use super::nodes::NODES_PATH;
use super::pages::Pages;

/// A whole page is in memory at once, and a MachineConfig can be large.
const PAGE_SIZE: u32 = 200;
/// Nodes are many and of moderate size, and each page costs the API server a little extra.
const NODES_PAGE_SIZE: u32 = 500;

impl Connection {
    /// Lists the objects at a URL path that `selection` matches. `resource` is their name in messages.
    pub(super) fn list_selected<T: DeserializeOwned>(
        &self,
        path: &str,
        resource: &str,
        selection: ListParams,
    ) -> anyhow::Result<Vec<T>> {
        Ok(self.list_pages(path, resource, selection)?.items)
    }

    pub(super) fn list_pages<T: DeserializeOwned>(
        &self,
        path: &str,
        resource: &str,
        selection: ListParams,
    ) -> anyhow::Result<Listing<T>> {
        let page_size = match path {
            NODES_PATH => NODES_PAGE_SIZE,
            _ => PAGE_SIZE,
        };
        let mut pages = Pages::new(self.client.clone(), path, selection.limit(page_size));
        let mut items = Vec::new();
        loop {
            let timeout = self.read_timeout();
            let page = match self.run_with_timeout(timeout, pages.next()) {
                Ok(Ok(page)) => page,
                Ok(Err(error)) => return Err(explain_list_error(error, &self.address, resource)),
                Err(_) => bail!(
                    "{} did not answer in {timeout:.0?}; try again, {OFFLINE_HINT}",
                    self.address
                ),
            };
            items.extend(page.items);

            if page.metadata.continue_token.is_empty() {
                let resource_version = page.metadata.resource_version;
                return Ok(Listing {
                    items,
                    resource_version,
                });
            }
        }
    }

    /// The names of the nodes that a selector matches. The API server reads the selector, so that it
    /// means exactly what it does for kubectl.
    pub(crate) fn select_nodes(&self, selector: &str) -> anyhow::Result<BTreeSet<String>> {
        let selection = ListParams::default().labels(selector);
        let resource = format!("the nodes with the labels {selector:?}");
        let nodes: Vec<PartialObjectMeta<Node>> =
            self.list_selected(NODES_PATH, &resource, selection)?;
        Ok(nodes.iter().map(ResourceExt::name_any).collect())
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
        403 => ListDenied::Forbidden.explain(address, resource),
        404 => ListDenied::NotFound.explain(address, resource),
        _ => anyhow!("cannot list {resource}: {}; try again", status.message),
    }
}
