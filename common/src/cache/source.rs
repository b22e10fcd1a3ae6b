//! The two requests that a watch is made of: a list, and one round of watching.

use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, StreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::Request;
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::change::Change;
use super::page::PageSplitter;
use crate::api::error::{ApiError, retry_after};

/// The number of objects in one page of a list. The API server holds a whole page in memory.
const PAGE_SIZE: u32 = 200;

/// How long a list waits for its next page. This is the API server's own limit on a request.
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

/// The API server's clock may run a little faster than ours, and so end a round this much early.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(100);

/// With no more than this many changes after its last bookmark, a round is taken to be complete.
/// The API server sends so few in far less time than the shortest round takes.
const SMALL_BACKLOG: usize = 100;

/// The API server sends a bookmark two to three seconds before it ends a round.
const BOOKMARK_LEAD: Duration = Duration::from_secs(3);

/// Which objects of a resource are watched.
pub(crate) enum Selection {
    All,
    Fields(String),
    Labels(String),
}

/// The watched objects, as the API server serves them.
pub(crate) struct Source<K> {
    api: Api<K>,
    selection: Selection,
    /// Completes the words "cannot ..." in an error message.
    action: String,
}

/// Why a list or a round did not reach its end.
pub(super) struct Failure {
    pub(super) error: ApiError,
    /// Whether a later round can go on from the last change that arrived.
    pub(super) can_resume: bool,
    /// How long the API server asks us to wait.
    pub(super) retry_after: Duration,
}

/// What arrived in a round that ran to its end.
#[derive(Default)]
pub(super) struct Round {
    has_bookmark: bool,
    /// How many changes came after the last bookmark, or in all if there was none.
    trailing_changes: usize,
}

impl Round {
    /// How far behind the watch may have been at the round's end, or `None` if that is unknown.
    ///
    /// The API server ends a round on time even if it has more to send. A bookmark, however, comes
    /// only after everything that happened before it.
    pub(super) fn lag(&self) -> Option<Duration> {
        if self.trailing_changes <= SMALL_BACKLOG {
            Some(Duration::ZERO)
        } else if self.has_bookmark {
            Some(BOOKMARK_LEAD)
        } else {
            None
        }
    }
}

impl<K> Source<K>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    pub(crate) fn new(api: Api<K>, plural: &str, selection: Selection) -> Self {
        Self {
            api,
            selection,
            action: format!("watch {plural}"),
        }
    }

    /// Passes every object to `sink`, and returns the resource version of the list.
    pub(super) async fn list(&self, sink: &mut impl FnMut(Change<K>)) -> Result<String, Failure> {
        let all = ListParams::default().limit(PAGE_SIZE);
        let mut params = match &self.selection {
            Selection::All => all,
            Selection::Fields(fields) => all.fields(fields),
            Selection::Labels(labels) => all.labels(labels),
        };

        loop {
            let page = self.read_page(&params, sink);
            let metadata = match tokio::time::timeout(PAGE_DEADLINE, page).await {
                Ok(Ok(metadata)) => metadata,
                Ok(Err(error)) => return Err(self.failure(error)),
                Err(_elapsed) => return Err(self.silence()),
            };

            match metadata.continue_ {
                Some(token) if !token.is_empty() => params.continue_token = Some(token),
                _ => return Ok(metadata.resource_version.unwrap_or_default()),
            }
        }
    }

    /// Passes each object of one page to `sink` as soon as it has arrived.
    async fn read_page(
        &self,
        params: &ListParams,
        sink: &mut impl FnMut(Change<K>),
    ) -> kube::Result<ListMeta> {
        let builder = Request::new(self.api.resource_url());
        let request = if K::metadata_api() {
            builder.list_metadata(params)
        } else {
            builder.list(params)
        };
        let request = request.map_err(kube::Error::BuildRequest)?;
        let client = self.api.clone().into_client();
        let mut body = pin!(client.request_stream(request).await?);

        let mut splitter = PageSplitter::default();
        loop {
            let chunk = body.fill_buf().await.map_err(kube::Error::ReadEvents)?;
            if chunk.is_empty() {
                return splitter.finish().map_err(kube::Error::SerdeError);
            }
            let length = chunk.len();
            let outcome = splitter.read(chunk, |item| {
                sink(Change::Listed(serde_json::from_str(item)?));
                Ok(())
            });
            outcome.map_err(kube::Error::SerdeError)?;
            body.consume_unpin(length);
        }
    }

    /// Passes the changes after the resource version `position` to `sink`, and moves `position`
    /// along. Succeeds if the API server itself ends the request, after `length`.
    ///
    /// The lines are read here because kube's `Api::watch` reports a connection that was cut as a
    /// normal end, which would pass for proof that nothing was missed.
    pub(super) async fn watch_for(
        &self,
        length: Duration,
        position: &mut String,
        sink: &mut impl FnMut(Change<K>),
    ) -> Result<Round, Failure> {
        let started = Instant::now();
        let request = self.watch_request(length, position);
        let request = request.map_err(|error| self.failure(error))?;
        let client = self.api.clone().into_client();
        let body = client.request_stream(request).await;
        let mut lines = pin!(body.map_err(|error| self.failure(error))?.lines());

        let mut round = Round::default();
        while let Some(line) = lines.next().await {
            let (version, change) = match parse_event(line).map_err(|error| self.failure(error))? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    (K::resource_version(&object), Change::Applied(object))
                }
                WatchEvent::Deleted(object) => (object.resource_version(), Change::Deleted(object)),
                WatchEvent::Bookmark(bookmark) => {
                    *position = bookmark.metadata.resource_version;
                    round.has_bookmark = true;
                    round.trailing_changes = 0;
                    continue;
                }
                WatchEvent::Error(status) => return Err(self.failure(kube::Error::Api(status))),
            };
            if let Some(version) = version {
                *position = version;
            }
            round.trailing_changes += 1;
            sink(change);
        }

        if started.elapsed() + CLOCK_TOLERANCE < length {
            return Err(self.early_end());
        }
        Ok(round)
    }

    fn watch_request(
        &self,
        length: Duration,
        position: &str,
    ) -> kube::Result<http::Request<Vec<u8>>> {
        let seconds = u32::try_from(length.as_secs()).unwrap_or(u32::MAX);
        let all = WatchParams::default().timeout(seconds);
        let params = match &self.selection {
            Selection::All => all,
            Selection::Fields(fields) => all.fields(fields),
            Selection::Labels(labels) => all.labels(labels),
        };

        let builder = Request::new(self.api.resource_url());
        let request = if K::metadata_api() {
            builder.watch_metadata(&params, position)
        } else {
            builder.watch(&params, position)
        };
        request.map_err(kube::Error::BuildRequest)
    }

    /// The failure of a request that was not answered in time.
    pub(super) fn silence(&self) -> Failure {
        Failure::resumable(ApiError::Unknown {
            action: self.action.clone(),
            message: "the connection is silent".into(),
        })
    }

    /// The failure of a watch whose rounds do not show that its backlog has been delivered.
    pub(super) fn endless_backlog(&self) -> Failure {
        Failure::needing_new_list(self.routine_error("it has not caught up"))
    }

    /// The failure of a watch that has had no answer for too long to trust its position.
    pub(super) fn long_outage(&self) -> Failure {
        Failure::needing_new_list(self.routine_error("the API server was away for long"))
    }

    /// The API server ends its watches early when it shuts down, or when their reader is too slow.
    fn early_end(&self) -> Failure {
        Failure::resumable(self.routine_error("the API server ended it early"))
    }

    fn routine_error(&self, message: &str) -> ApiError {
        ApiError::Stale {
            action: self.action.clone(),
            message: message.into(),
        }
    }

    fn failure(&self, error: kube::Error) -> Failure {
        Failure {
            error: ApiError::new(&self.action, &error),
            can_resume: can_resume_after(&error),
            retry_after: retry_after(&error),
        }
    }
}

impl Failure {
    fn resumable(error: ApiError) -> Self {
        Self {
            error,
            can_resume: true,
            retry_after: Duration::ZERO,
        }
    }

    fn needing_new_list(error: ApiError) -> Self {
        Self {
            can_resume: false,
            ..Self::resumable(error)
        }
    }
}

fn parse_event<K: DeserializeOwned>(line: std::io::Result<String>) -> kube::Result<WatchEvent<K>> {
    let line = line.map_err(kube::Error::ReadEvents)?;
    serde_json::from_str(&line).map_err(kube::Error::SerdeError)
}

/// A watch can resume if the API server was merely busy or out of reach. Any other answer, such as
/// 410 for a resource version that is too old, would come again.
fn can_resume_after(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => matches!(status.code, 429 | 502 | 503),
        // A line that is cut short can be fetched again, but one that is unreadable stays so.
        kube::Error::SerdeError(error) => error.is_eof(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Node;
    use kube::core::Status;

    use super::*;

    fn can_resume_after_status(code: u16) -> bool {
        let status = Status::failure("", "").with_code(code);
        can_resume_after(&kube::Error::Api(status.boxed()))
    }

    fn can_resume_after_line(line: std::io::Result<&str>) -> bool {
        let error = parse_event::<Node>(line.map(String::from)).unwrap_err();
        can_resume_after(&error)
    }

    #[test]
    fn a_watch_resumes_only_after_a_failure_that_says_nothing_about_its_position() {
        for code in [429, 502, 503] {
            assert!(can_resume_after_status(code), "{code}");
        }
        for code in [401, 403, 404, 410, 500, 504] {
            assert!(!can_resume_after_status(code), "{code}");
        }

        let reset = std::io::ErrorKind::ConnectionReset.into();
        assert!(can_resume_after_line(Err(reset)));
        assert!(can_resume_after_line(Ok(r#"{"type":"ADDED","obj"#)));
        assert!(!can_resume_after_line(Ok(r#"{"type":"ADDED","object":1}"#)));
    }

    #[tokio::test]
    async fn a_watch_resumes_after_a_refused_connection() {
        // The port is ours, and nothing listens on it.
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let url = format!("http://{}", socket.local_addr().unwrap());
        let client = kube::Client::try_from(kube::Config::new(url.parse().unwrap())).unwrap();
        let source = Source::new(Api::<Node>::all(client), "nodes", Selection::All);

        let mut position = "1".to_owned();
        let round = source
            .watch_for(Duration::from_secs(1), &mut position, &mut drop)
            .await;

        let failure = round.err().unwrap();
        assert!(failure.error.to_string().contains("refused"));
        assert!(failure.can_resume);
    }

    #[test]
    fn a_round_that_ends_in_a_flood_vouches_only_for_what_came_before_its_bookmark() {
        let lag = |trailing_changes, has_bookmark| {
            let round = Round {
                has_bookmark,
                trailing_changes,
            };
            round.lag()
        };

        assert_eq!(lag(0, false), Some(Duration::ZERO));
        assert_eq!(lag(5000, true), Some(BOOKMARK_LEAD));
        assert_eq!(lag(5000, false), None);
    }
}
