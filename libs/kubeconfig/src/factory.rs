//! Builds clients from kube's [`Config`].

use std::sync::{Arc, Mutex, PoisonError};

use http::{Request, Response, StatusCode, header};
use hyper::body::Incoming;
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::config::AuthInfo;
use kube::{Client, Config};
use mco_web::crypto_provider;
use rustls::crypto::CryptoProvider;
use tower::retry::RetryLayer;
use tower::{BoxError, ServiceBuilder};

use crate::credential::Credential;
use crate::login::Login;
use crate::transport::{ConnectionPool, Transport};

/// Makes clients for one API server. They share one login, and each has its own connections.
#[derive(Clone)]
pub struct ClientFactory {
    /// Its user has only what kube's middleware handles. The rest has gone to `login`.
    config: Arc<Config>,
    transport: Arc<Transport>,
    login: Login,
}

impl ClientFactory {
    /// Reads the user's credential, or runs the plugin that gives it. No request is sent yet.
    pub async fn new(mut config: Config) -> anyhow::Result<Self> {
        // Without a default, kube would panic as soon as a dependency brings in a second provider.
        // This fails only if there is a default already, which serves as well.
        let _ = CryptoProvider::install_default(Arc::unwrap_or_clone(crypto_provider()));

        let user = take_login(&mut config.auth_info);
        Ok(Self {
            transport: Arc::new(Transport::new(&config)?),
            login: Login::new(user).await?,
            config: Arc::new(config),
        })
    }

    /// The URL of the API server.
    pub fn address(&self) -> String {
        self.config.cluster_url.to_string()
    }

    /// A client that has no connections yet. This must be called inside a Tokio runtime.
    pub fn new_client(&self) -> kube::Result<Client> {
        let sender = Arc::new(Sender {
            transport: self.transport.clone(),
            login: self.login.clone(),
            pool: Mutex::new(None),
        });

        let config = &self.config;
        let retries = config.default_retry.then(RetryPolicy::server_retry);
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .option_layer(retries.map(RetryLayer::new))
            .option_layer(config.auth_layer()?)
            .layer(config.extra_headers_layer()?)
            .service_fn(move |request| sender.clone().send(request));
        Ok(Client::new(service, &config.default_namespace))
    }
}

/// Takes the fields that [`Login`] handles. Passwords, auth providers and impersonation stay.
fn take_login(user: &mut AuthInfo) -> AuthInfo {
    let has_other_login = user.auth_provider.is_some() || user.username.is_some();
    AuthInfo {
        token: user.token.take(),
        token_file: user.token_file.take(),
        client_certificate: user.client_certificate.take(),
        client_certificate_data: user.client_certificate_data.take(),
        client_key: user.client_key.take(),
        client_key_data: user.client_key_data.take(),
        exec: user.exec.take().filter(|_| !has_other_login),
        ..AuthInfo::default()
    }
}

/// The innermost service of one client. It adds the credential to a request, and sends it.
struct Sender {
    transport: Arc<Transport>,
    login: Login,
    /// The connections, with the credential whose certificate they present.
    pool: Mutex<Option<(Arc<Credential>, ConnectionPool)>>,
}

impl Sender {
    async fn send(
        self: Arc<Self>,
        mut request: Request<Body>,
    ) -> Result<Response<Incoming>, BoxError> {
        let credential = self.login.credential().await?;
        if let Some(bearer) = &credential.bearer {
            let authorization = request.headers_mut().entry(header::AUTHORIZATION);
            authorization.or_insert(bearer.clone());
        }

        let response = self.pool_for(&credential).request(request).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.login.mark_refused(&credential);
        }
        Ok(response)
    }

    /// A connection keeps the certificate that it was opened with, so a new one needs a new pool.
    fn pool_for(&self, credential: &Arc<Credential>) -> ConnectionPool {
        let mut current = self.pool.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((opened_with, pool)) = &*current
            && opened_with.has_same_certificate(credential)
        {
            return pool.clone();
        }
        let pool = self.transport.new_pool(credential.certificate.clone());
        *current = Some((credential.clone(), pool.clone()));
        pool
    }
}
