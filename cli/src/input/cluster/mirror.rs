//! A copy of the objects of one resource, which begins as a list and is kept up to date by a watch.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::rc::Rc;

use k8s_openapi::ClusterResourceScope;
use kube::api::ObjectMeta;
use kube::{Api, Client, Resource};
use mco_common::{ApiError, Change, watch_until_failure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use tokio::sync::Notify;
use tokio::task::{AbortHandle, LocalSet};

const HTTP_FORBIDDEN: u16 = 403;

/// The form in which a [`Mirror`] keeps an object.
pub(super) trait Mirrored: Clone + Debug + DeserializeOwned + Send + 'static {
    fn name(&self) -> &str;

    fn resource_version(&self) -> &str;

    /// Whether this later version of an object may make a difference to a command.
    fn is_news_after(&self, _earlier: &Self) -> bool {
        true
    }
}

/// Why a mirror is no longer kept up to date.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WatchEnd {
    /// The account may not watch the resource.
    Forbidden,
    /// The watch has broken, expired or gone silent.
    Failed,
}

/// What a list has given, and where its watch begins.
pub(super) struct Listing<T> {
    pub(super) items: Vec<T>,
    pub(super) resource_version: String,
}

type ObjectsByName<T> = RefCell<BTreeMap<String, T>>;

/// Dropping a mirror ends its watch.
pub(super) struct Mirror {
    /// An [`ObjectsByName`] of the type that the mirror was made with.
    objects: Rc<dyn Any>,
    start: Rc<Notify>,
    end: Rc<Cell<Option<WatchEnd>>>,
    watch: AbortHandle,
}

impl Mirror {
    /// Prepares a watch that signals `news` at each change, and at its end. It sends no request
    /// before [`Self::start_watch`], so a command that never has to wait opens no watch.
    pub(super) fn new<T: Mirrored>(
        listing: &Listing<T>,
        client: Client,
        path: &str,
        news: Rc<Notify>,
        tasks: &LocalSet,
    ) -> Self {
        let mut by_name = BTreeMap::new();
        for item in &listing.items {
            by_name.insert(item.name().to_owned(), item.clone());
        }
        let objects = Rc::new(RefCell::new(by_name));
        let start = Rc::new(Notify::new());
        let end = Rc::new(Cell::new(None));

        let feed = Feed {
            api: Api::all_with(client, &path.to_owned()),
            objects: objects.clone(),
            start: start.clone(),
            end: end.clone(),
            news,
        };
        let watch = tasks.spawn_local(feed.run(listing.resource_version.clone()));
        Self {
            objects,
            start,
            end,
            watch: watch.abort_handle(),
        }
    }

    /// Does nothing if the watch has been started before.
    pub(super) fn start_watch(&self) {
        self.start.notify_one();
    }

    /// Returns `None` for as long as the watch works.
    pub(super) fn watch_end(&self) -> Option<WatchEnd> {
        self.end.get()
    }

    /// The objects in the order of their names, or `None` if the mirror keeps another type.
    pub(super) fn objects<T: Mirrored>(&self) -> Option<Vec<T>> {
        let objects: &ObjectsByName<T> = self.objects.downcast_ref()?;
        Some(objects.borrow().values().cloned().collect())
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.watch.abort();
    }
}

/// The end of a [`Mirror`] that its watch writes to.
struct Feed<T> {
    api: Api<Watched<T>>,
    objects: Rc<ObjectsByName<T>>,
    start: Rc<Notify>,
    end: Rc<Cell<Option<WatchEnd>>>,
    news: Rc<Notify>,
}

impl<T: Mirrored> Feed<T> {
    async fn run(self, list_version: String) {
        self.start.notified().await;

        let apply = |change| self.apply(change);
        let end = match watch_until_failure(self.api.clone(), None, list_version, apply).await {
            ApiError::Refused { code, .. } if code == HTTP_FORBIDDEN => WatchEnd::Forbidden,
            _ => WatchEnd::Failed,
        };
        self.end.set(Some(end));
        self.news.notify_one();
    }

    fn apply(&self, change: Change<Watched<T>>) {
        let mut objects = self.objects.borrow_mut();
        let is_news = match change {
            Change::Applied(Watched { object, .. }) => {
                let earlier = objects.get(object.name());
                let is_news = earlier.is_none_or(|earlier| object.is_news_after(earlier));
                objects.insert(object.name().to_owned(), object);
                is_news
            }
            Change::Deleted(Watched { object, .. }) => objects.remove(object.name()).is_some(),
            // These belong to a list, and this watch makes none.
            Change::Lost | Change::Listed(_) | Change::Synced => false,
        };
        if is_news {
            self.news.notify_one();
        }
    }
}

/// An object in the form that kube's `Api` needs. Its type is known only by its URL path.
#[derive(Clone, Debug)]
struct Watched<T> {
    /// This has only the resource version, from which the watch goes on.
    metadata: ObjectMeta,
    object: T,
}

impl<'de, T: Mirrored> Deserialize<'de> for Watched<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = T::deserialize(deserializer)?;
        let metadata = ObjectMeta {
            resource_version: Some(object.resource_version().to_owned()),
            ..ObjectMeta::default()
        };
        Ok(Self { metadata, object })
    }
}

impl<T> Resource for Watched<T> {
    type DynamicType = String;
    type Scope = ClusterResourceScope;

    fn url_path(path: &String, _namespace: Option<&str>) -> String {
        path.clone()
    }

    fn kind(_path: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn group(_path: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn version(_path: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn plural(_path: &String) -> Cow<'_, str> {
        Cow::default()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
