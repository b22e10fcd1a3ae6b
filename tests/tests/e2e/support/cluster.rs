//! A test's own cluster, and an administrator's access to objects of any kind in it.

use std::ffi::OsStr;
use std::fmt::Debug;
use std::path::Path;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Event;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Resource};
use mco_tests::{Sandbox, SimulatedFleet, Write};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::waiting::wait_for_some;

/// How long a simulated node takes over an update.
const UPDATE_TIME: Duration = Duration::from_millis(30);

/// An API server and its simulated nodes. Both stop when this is dropped.
pub(crate) struct Cluster {
    pub(crate) fleet: SimulatedFleet,
    pub(crate) sandbox: Sandbox,
}

/// How many simulated control-plane nodes a cluster has. They are named `master-0` and so on.
pub(crate) struct Masters(pub(crate) usize);

/// How many simulated workers a cluster has. They are named `worker-0` and so on.
pub(crate) struct Workers(pub(crate) usize);

/// A Rust type that stands for a kind of Kubernetes object.
pub(crate) trait Kind:
    Resource<DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned + Send + 'static
{
}

impl<K> Kind for K
where
    K: Resource<DynamicType = ()>,
    K: Clone + Debug + Serialize + DeserializeOwned + Send + 'static,
{
}

impl Cluster {
    /// Starts a cluster that has the CRDs and these nodes. None of our programs runs yet.
    pub(crate) async fn new(masters: Masters, workers: Workers) -> Self {
        let sandbox = Sandbox::installed().await.unwrap();
        Self::with_nodes(sandbox, masters, workers).await
    }

    /// As [`Cluster::new`], on an API server that the test has started itself.
    pub(crate) async fn in_sandbox(sandbox: Sandbox, masters: Masters, workers: Workers) -> Self {
        sandbox.install_for_test().await.unwrap();
        Self::with_nodes(sandbox, masters, workers).await
    }

    /// Adds simulated nodes to a sandbox that has the manifests.
    pub(crate) async fn with_nodes(sandbox: Sandbox, masters: Masters, workers: Workers) -> Self {
        let fleet = SimulatedFleet::start(sandbox.plane.client(), UPDATE_TIME);
        fleet.populate(masters.0, workers.0).await.unwrap();
        Self { fleet, sandbox }
    }

    /// Wraps a sandbox in which the test installs the manifests itself. The cluster has no nodes
    /// yet, and simulated ones will update in no time.
    pub(crate) fn without_installing(sandbox: Sandbox) -> Self {
        let fleet = SimulatedFleet::start(sandbox.plane.client(), Duration::ZERO);
        Self { fleet, sandbox }
    }

    /// The temporary folder in which `oc` and our programs run.
    pub(crate) fn folder(&self) -> &Path {
        self.sandbox.plane.folder()
    }

    /// Writes a new file whose name ends in `name`, and returns its path for a command line.
    pub(crate) fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.sandbox.file(name, contents).unwrap();
        path.display().to_string()
    }

    /// As [`Cluster::write_file`], for a JSON document.
    pub(crate) fn write_json(&self, name: &str, document: &Value) -> String {
        self.write_file(name, document.to_string())
    }

    /// Returns a name that ends in `suffix`, and that no earlier call has returned.
    pub(crate) fn unique_name(&self, suffix: &str) -> String {
        // The sandbox numbers its files.
        let path = self.sandbox.file(suffix, "").unwrap();
        path.file_name().unwrap().display().to_string()
    }

    /// Runs `oc` and returns its output. `arguments` is split at each space, with no quoting.
    pub(crate) async fn oc(&self, arguments: &str) -> String {
        self.sandbox.oc(arguments.split(' ')).await.unwrap()
    }

    /// Deletes objects that a finalizer may hold, or that a program may create again at once. If
    /// one comes back just as `oc` begins to wait for its deletion, `oc` waits for ever.
    pub(crate) async fn delete_without_waiting(&self, objects: &str) {
        self.oc(&format!("delete --wait=false {objects}")).await;
    }

    /// Runs `oc get -o json` with these further arguments.
    pub(crate) async fn oc_get_json(&self, arguments: &str) -> Value {
        let output = self.oc(&format!("get {arguments} -o json")).await;
        serde_json::from_str(&output).unwrap()
    }

    /// Repeats an `oc` command until it succeeds, as when a new right takes a moment to apply.
    pub(crate) async fn wait_until_oc_succeeds(&self, arguments: &[impl AsRef<OsStr>]) {
        wait_for_some("oc to succeed", async || {
            self.sandbox.oc(arguments).await.ok()
        })
        .await;
    }

    /// Repeats an `oc` command until it fails, and returns the error. An admission policy or a
    /// webhook comes into force only a moment after it is stored.
    pub(crate) async fn wait_until_oc_fails(&self, arguments: &[impl AsRef<OsStr>]) -> String {
        let error = wait_for_some("oc to be refused", async || {
            self.sandbox.oc(arguments).await.err()
        })
        .await;
        error.to_string()
    }

    /// Runs `oc apply` on one object.
    pub(crate) async fn apply(&self, object: Value) {
        self.sandbox.apply(&object).await.unwrap();
    }

    /// Applies one object on the server side. This is quicker than [`Cluster::apply`], as it
    /// starts no `oc`.
    pub(crate) async fn apply_server_side(&self, object: Value) {
        self.sandbox.put(&object).await.unwrap();
    }

    /// Runs `oc replace`, which overwrites all that other writers have put on the object.
    pub(crate) async fn replace(&self, object: &Value) {
        let file = self.write_json("object.json", object);
        self.oc(&format!("replace --force=false -f {file}")).await;
    }

    /// Runs `oc replace --force`, which deletes the object and creates it again.
    pub(crate) async fn replace_by_force(&self, object: &Value) {
        let file = self.write_json("object.json", object);
        self.oc(&format!("replace --force -f {file}")).await;
    }

    /// Reads a cluster-scoped object.
    pub(crate) async fn get<K: Kind>(&self, name: &str) -> K {
        self.sandbox.api::<K>().get(name).await.unwrap()
    }

    /// Sends a merge patch to a cluster-scoped object.
    pub(crate) async fn patch<K: Kind>(&self, name: &str, patch: Value) {
        let api = self.sandbox.api::<K>();
        api.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch))
            .await
            .unwrap();
    }

    /// Merges these fields into the status of a cluster-scoped object.
    pub(crate) async fn patch_status<K: Kind>(&self, name: &str, status: Value) {
        let api = self.sandbox.api::<K>();
        let patch = Patch::Merge(json!({"status": status}));
        api.patch_status(name, &PatchParams::default(), &patch)
            .await
            .unwrap();
    }

    /// Deletes a cluster-scoped object, and does not wait for it to go.
    pub(crate) async fn delete<K: Kind>(&self, name: &str) {
        let api = self.sandbox.api::<K>();
        api.delete(name, &DeleteParams::default()).await.unwrap();
    }

    /// Waits until a cluster-scoped object exists and passes `test`. `what` follows the object's
    /// name in the message of a failure.
    pub(crate) async fn wait_for<K: Kind>(
        &self,
        name: &str,
        what: &str,
        test: impl Fn(&K) -> bool,
    ) -> K {
        self.sandbox.wait_for(name, what, test).await.unwrap()
    }

    /// A client for the objects of one kind in a namespace.
    pub(crate) fn api_in<K>(&self, namespace: &str) -> Api<K>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    {
        Api::namespaced(self.sandbox.plane.client(), namespace)
    }

    /// Every write that our programs have sent so far, from the API server's audit log.
    pub(crate) fn writes(&self) -> Vec<Write> {
        self.sandbox.plane.writes().unwrap()
    }

    /// Counts the entries of [`Cluster::writes`] that pass `test`.
    pub(crate) fn count_writes(&self, test: impl Fn(&Write) -> bool) -> usize {
        self.writes().into_iter().filter(test).count()
    }

    /// Waits for an event with this reason whose message contains `words`. Returns the messages
    /// of all events with the reason.
    pub(crate) async fn wait_for_event(&self, reason: &str, words: &str) -> Vec<String> {
        wait_for_some("an event", async || {
            let messages = self.event_messages(reason).await;
            let is_found = messages.iter().any(|message| message.contains(words));
            if is_found { Some(messages) } else { None }
        })
        .await
    }

    async fn event_messages(&self, reason: &str) -> Vec<String> {
        // Events about cluster-scoped objects go to the namespace `default`.
        let events = self.api_in::<Event>("default");
        let with_reason = ListParams::default().fields(&format!("reason={reason}"));

        let mut messages = Vec::new();
        for event in events.list(&with_reason).await.unwrap() {
            if let Some(message) = event.message {
                messages.push(message);
            }
        }
        messages
    }
}
