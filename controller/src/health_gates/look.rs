//! One look at one gate.

use std::time::Duration;

use anyhow::{Context as _, bail, ensure};
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use kube::api::ListParams;
use mco_common::{ApiError, Cluster, Endpoint, counted, listing};
use mco_crds::parsed::Check;
use mco_crds::{ObjectGate, PrometheusGate, Selector};
use mco_web::Web;
use serde::Deserialize;
use serde_json::Value;

const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct Looker {
    pub(super) cluster: Cluster,
}

/// Why a gate is closed, or an error if that cannot be told.
type Closed = anyhow::Result<Option<String>>;

impl Looker {
    /// A sentence on why the gate is closed, if it is.
    pub(super) async fn look(&self, name: &str, check: &Check) -> Option<String> {
        let look = async {
            match check {
                Check::Pods {
                    namespace,
                    selector,
                    least,
                } => self.pods(namespace, selector, *least).await,
                Check::Object(gate) => self.object(gate).await,
                Check::Prometheus(gate) => {
                    let gate = gate.clone();
                    tokio::task::spawn_blocking(move || prometheus(&gate)).await?
                }
                _ => bail!("this controller does not know its kind"),
            }
        };
        match tokio::time::timeout(DEADLINE, look)
            .await
            .unwrap_or_else(|_| bail!("there was no answer in {DEADLINE:?}"))
        {
            Ok(closed) => closed.map(|why| format!("Gate {name} is closed: {why:.500}")),
            Err(error) => Some(format!(
                "Gate {name} is closed, since it cannot be evaluated: {:.500}",
                format!("{error:#}")
            )),
        }
    }

    async fn pods(&self, namespace: &str, selector: &Selector, least: usize) -> Closed {
        let client = self.cluster.client();
        let api: Api<Pod> = if namespace.is_empty() {
            Api::all(client)
        } else {
            Api::namespaced(client, namespace)
        };
        let (mut page, mut ready, mut unready) = (
            ListParams::default()
                .labels(&selector.to_string())
                .limit(200),
            0,
            Vec::new(),
        );
        loop {
            let pods = Cluster::call("list the pods", api.list(&page)).await?;
            for Pod { metadata, status } in pods
                .items
                .iter()
                .filter(|pod| !matches!(&*pod.status.phase, "Succeeded" | "Failed"))
            {
                match status
                    .conditions
                    .iter()
                    .any(|it| it["type"] == "Ready" && it["status"] == "True")
                {
                    true if metadata.deletion_timestamp.is_none() => ready += 1,
                    _ => unready.push(
                        [&metadata.namespace, &metadata.name]
                            .map(|part| part.as_deref().unwrap_or_default())
                            .join("/"),
                    ),
                }
            }
            page.continue_token = pods.metadata.continue_.filter(|token| !token.is_empty());
            if page.continue_token.is_none() {
                break;
            }
        }
        Ok(match unready.len() {
            0 => (ready < least).then(|| {
                format!(
                    "it needs {} with {selector}, and finds {ready}",
                    counted(least, "Ready pod")
                )
            }),
            count => Some(format!(
                "these pods are not Ready: {}",
                listing(&unready, count, ", ")
            )),
        })
    }

    async fn object(&self, gate: &ObjectGate) -> Closed {
        let ObjectGate {
            api_version,
            kind,
            namespace,
            name,
            equals,
            ..
        } = gate;
        let served = self.cluster.discover(api_version, kind).await?;
        let (resource, is_namespaced) = served
            .with_context(|| format!("the cluster has no {kind} in {api_version}; check both"))?;
        ensure!(
            !is_namespaced || !namespace.is_empty(),
            "a {kind} has a namespace; name it"
        );
        let object = match self
            .cluster
            .get(
                &Endpoint::discovered(&resource, is_namespaced.then_some(namespace)),
                name,
            )
            .await
        {
            Err(ApiError::Refused { code: 403, .. }) => bail!(
                "the controller may not get {}; grant that in a ClusterRole with the label mco-rs.dev/aggregate-to-gates=true",
                resource.plural
            ),
            object => object?.with_context(|| format!("{kind} {name} does not exist"))?,
        };
        let (what, found, seen) = match (&gate.condition, &gate.field) {
            (Some(type_), _) => {
                let mut all = object["status"]["conditions"]
                    .as_array()
                    .into_iter()
                    .flatten();
                let condition = all.find(|it| it["type"] == **type_).unwrap_or(&Value::Null);
                (
                    type_.as_str(),
                    &condition["status"],
                    &condition["observedGeneration"],
                )
            }
            (None, path) => {
                let path = path.as_deref().unwrap_or_default();
                (
                    path,
                    path.trim_start_matches('.')
                        .split('.')
                        .fold(&object, |value, key| &value[key]),
                    &Value::Null,
                )
            }
        };
        let found = match found {
            _ if seen.is_number() && *seen != object["metadata"]["generation"] => {
                "out of date".into()
            }
            Value::Null => "unset".into(),
            Value::String(text) if text == equals => return Ok(None),
            Value::Bool(_) | Value::Number(_) if found.to_string().eq_ignore_ascii_case(equals) => {
                return Ok(None);
            }
            // Whoever reads the pool's status need not be allowed to read the object.
            _ if what.trim_start_matches('.').starts_with("status.")
                || gate.condition.is_some() =>
            {
                format!("{:.80}", found.to_string())
            }
            _ => "something else".into(),
        };
        Ok(Some(format!(
            "{what} of {kind} {name} is {found}, not {equals:?}"
        )))
    }
}

fn prometheus(PrometheusGate { url, query, .. }: &PrometheusGate) -> Closed {
    let url = Web::with_query(
        &format!("{}/api/v1/query", url.trim_end_matches('/')),
        &[("query", query)],
    );
    let (status, body) = Web::new(DEADLINE / 2).get(&url, "application/json", 1 << 20)?;
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    if status != 200 || answer["status"] != "success" {
        bail!(
            "the server answered {status}: {}",
            answer["error"].as_str().unwrap_or("check the url")
        );
    } else if let Some(warning) = answer["warnings"][0].as_str() {
        bail!("the answer may be partial: {warning}");
    }
    let series = answer["data"]["result"]
        .as_array()
        .filter(|_| answer["data"]["resultType"] == "vector");
    let series = series
        .context("the query gives no vector, and so is never empty; write one such as up == 0")?;
    let first = series
        .iter()
        .map(|series| series["metric"].to_string())
        .min();
    Ok(first.map(|first| format!("its query finds {} series, such as {first}", series.len())))
}

/// A pod without its spec.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = v1::Pod)]
struct Pod {
    metadata: ObjectMeta,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodStatus {
    phase: String,
    conditions: Vec<Value>,
}
