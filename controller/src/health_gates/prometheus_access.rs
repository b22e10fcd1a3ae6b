//! Reads the token and the certificate authorities that a Prometheus gate names.
//!
//! The author of a rollout policy chooses both the Secret and the server, and need not be allowed
//! to read Secrets. So the Secret itself must name the server, or its token is not sent.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use http::HeaderValue;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use mco_common::{ApiError, Cluster};
use mco_crds::names::annotation::GATE_URL;
use mco_crds::{KeyReference, PrometheusGate};
use mco_web::Authorities;

const DEFAULT_TOKEN_KEY: &str = "token";
const DEFAULT_AUTHORITIES_KEY: &str = "ca.crt";

/// What it takes to query one gate's server.
pub(super) struct ServerAccess {
    /// The value of the `Authorization` header.
    pub(super) bearer: Option<HeaderValue>,
    pub(super) authorities: Option<Arc<Authorities>>,
}

impl ServerAccess {
    /// This runs for each query, so that a renewed token or certificate works at once.
    pub(super) async fn read(
        cluster: &Cluster,
        namespace: &str,
        gate: &PrometheusGate,
    ) -> anyhow::Result<Self> {
        let mut access = Self {
            bearer: None,
            authorities: None,
        };
        if let Some(secret) = &gate.token_secret {
            let bearer = read_bearer(cluster, namespace, secret, &gate.url).await;
            let name = &secret.name;
            access.bearer = Some(bearer.with_context(|| format!("Secret {namespace}/{name}"))?);
        }
        if let Some(config_map) = &gate.ca_config_map {
            let authorities = read_authorities(cluster, namespace, config_map).await;
            let name = &config_map.name;
            access.authorities =
                Some(authorities.with_context(|| format!("ConfigMap {namespace}/{name}"))?);
        }
        Ok(access)
    }
}

async fn read_bearer(
    cluster: &Cluster,
    namespace: &str,
    reference: &KeyReference,
    url: &str,
) -> anyhow::Result<HeaderValue> {
    let secrets = Api::<Secret>::namespaced(cluster.client(), namespace);
    let secret = match Cluster::call("read it", secrets.get_opt(&reference.name)).await {
        Ok(Some(secret)) => secret,
        Ok(None) => bail!("it does not exist; create it"),
        Err(ApiError::Refused { code: 403, .. }) => {
            bail!("the controller may not get it; grant that in a Role that names this Secret")
        }
        Err(error) => return Err(error.into()),
    };

    let allowed_url = secret.annotations().get(GATE_URL).map(String::as_str);
    ensure!(
        allowed_url.map(without_final_slash) == Some(without_final_slash(url)),
        "its annotation {GATE_URL} is not this gate's url; \
         set it to that url if the server may see the token"
    );

    let key = reference.key.as_deref().unwrap_or(DEFAULT_TOKEN_KEY);
    let value = secret.data.unwrap_or_default().remove(key);
    let value = value.unwrap_or_default().0;
    // A Secret that was made from a file usually ends in a line break.
    let token = value.trim_ascii();
    ensure!(
        !token.is_empty(),
        "it has nothing under the key {key}; put the token there"
    );

    let Ok(mut bearer) = HeaderValue::from_bytes(&[b"Bearer ", token].concat()) else {
        bail!("its key {key} holds more than one line of text; put only the token there");
    };
    bearer.set_sensitive(true);
    Ok(bearer)
}

fn without_final_slash(url: &str) -> &str {
    url.trim_end_matches('/')
}

async fn read_authorities(
    cluster: &Cluster,
    namespace: &str,
    reference: &KeyReference,
) -> anyhow::Result<Arc<Authorities>> {
    // The controller's role lets it list the ConfigMaps of its namespace, but not get them.
    let config_maps = Api::<ConfigMap>::namespaced(cluster.client(), namespace);
    let by_name = ListParams::default().fields(&format!("metadata.name={}", reference.name));
    let mut found = Cluster::call("read it", config_maps.list(&by_name)).await?;
    let config_map = found.items.pop().context("it does not exist; create it")?;

    let key = reference.key.as_deref().unwrap_or(DEFAULT_AUTHORITIES_KEY);
    let Some(pem) = config_map.data.unwrap_or_default().remove(key) else {
        bail!("it has no key {key}; put the certificates there");
    };
    Authorities::from_pem(pem.as_bytes()).with_context(|| format!("its key {key}"))
}
