//! Fetches the pages of a list, and asks for each page while the one before it is still arriving.
//!
//! The API server first reads a whole page from etcd, and then sends it. With two requests under way
//! it can read one page while we receive and parse another.

use std::pin::Pin;

use futures::io::copy_buf;
use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
pub(super) struct Page<T> {
    pub(super) items: Vec<T>,
    pub(super) metadata: PageMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PageMetadata {
    /// This is empty on the last page.
    #[serde(rename = "continue")]
    pub(super) continue_token: String,
    pub(super) resource_version: String,
}

/// A page that the API server has begun to send.
type Body = Pin<Box<dyn AsyncBufRead>>;

pub(super) struct Pages {
    client: Client,
    request: Request,
    /// The parameters of the next page.
    parameters: ListParams,
    /// The next page, if it could be asked for early.
    requested: Option<Body>,
    /// The text of the latest page. It is kept so that the next page needs no new memory.
    buffer: Vec<u8>,
}

impl Pages {
    pub(super) fn new(client: Client, path: &str, parameters: ListParams) -> Self {
        Self {
            client,
            request: Request::new(path),
            parameters,
            requested: None,
            buffer: Vec::new(),
        }
    }

    /// Do not call this again after a page without a continue token.
    pub(super) async fn next<T: DeserializeOwned>(&mut self) -> kube::Result<Page<T>> {
        let mut body = match self.requested.take() {
            Some(body) => body,
            None => self.request_page().await?,
        };
        let first_bytes = body.fill_buf().await.map_err(kube::Error::ReadEvents)?;

        let Some(token) = early_continue_token(first_bytes) else {
            let page = read_page(body, &mut self.buffer).await?;
            self.parameters.continue_token = Some(page.metadata.continue_token.clone());
            return Ok(page);
        };
        self.parameters.continue_token = Some(token);
        let (next_body, page) =
            tokio::try_join!(self.request_page(), read_page(body, &mut self.buffer))?;
        self.requested = Some(next_body);
        Ok(page)
    }

    fn request_page(&self) -> impl Future<Output = kube::Result<Body>> + use<> {
        let client = self.client.clone();
        let request = self.request.list(&self.parameters);
        async move {
            let request = request.map_err(kube::Error::BuildRequest)?;
            let body: Body = Box::pin(client.request_stream(request).await?);
            Ok(body)
        }
    }
}

async fn read_page<T: DeserializeOwned>(body: Body, buffer: &mut Vec<u8>) -> kube::Result<Page<T>> {
    // `read_to_end` would fill the buffer with zeros again whenever it has had to wait for data.
    buffer.clear();
    let result = copy_buf(body, buffer).await;
    result.map_err(kube::Error::ReadEvents)?;

    // Checking the whole text for UTF-8 at once is quicker than the parser's check of each string.
    let text = str::from_utf8(buffer).map_err(|error| kube::Error::Service(error.into()))?;
    serde_json::from_str(text).map_err(kube::Error::SerdeError)
}

/// Finds the token for the next page in the first bytes of a page. A list of a built-in kind has its
/// metadata before its items, so the text up to the items is valid JSON once it is closed.
fn early_continue_token(first_bytes: &[u8]) -> Option<String> {
    const ITEMS_KEY: &[u8] = br#","items":"#;

    #[derive(Deserialize)]
    struct PageStart {
        metadata: PageMetadata,
    }

    let mut windows = first_bytes.windows(ITEMS_KEY.len());
    let end = windows.position(|window| window == ITEMS_KEY)?;
    let closed = [&first_bytes[..end], b"}"].concat();
    let start: PageStart = serde_json::from_slice(&closed).ok()?;
    Some(start.metadata.continue_token).filter(|token| !token.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_taken_early_only_from_the_complete_metadata_of_the_list() {
        let token = |text: &str| early_continue_token(text.as_bytes());

        let built_in = r#"{"kind":"NodeList","metadata":{"continue":"abc"},"items":[{"meta"#;
        assert_eq!(token(built_in).unwrap(), "abc");

        let last_page = r#"{"kind":"NodeList","metadata":{"resourceVersion":"1"},"items":[]}"#;
        let cut_short = r#"{"kind":"NodeList","metadata":{"continue":"ab"#;
        let items_first = r#"{"apiVersion":"a/v1","items":[{"metadata":{"continue":"abc"}"#;
        let in_an_item = r#"{"items":[{"metadata":{"continue":"abc"},"items":[]}"#;
        for text in [last_page, cut_short, items_first, in_an_item] {
            assert_eq!(token(text), None, "{text}");
        }
    }
}
