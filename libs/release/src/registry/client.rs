//! Sends requests to one repository of a registry, and logs in when the registry asks for it.

use anyhow::{Context, anyhow, ensure};
use http::uri::Authority;
use http::{Method, Request, Response, StatusCode, Uri, header};
use mco_web::{
    HttpClient, Origin, SecretBody, Unavailable, encode_form, is_loopback, retry_after, with_query,
};
use serde_json::Value;
use ureq::{Body, ResponseExt};

use super::challenge::Challenge;
use super::credentials::{Credentials, Login};
use crate::image::{DOCKER_HUB, PullSpec};

/// The limit on the reply of a token server, and on an error page.
const MAX_SMALL_REPLY_BYTES: u64 = 64 << 10;
const DOCKER_HUB_API_HOST: &str = "registry-1.docker.io";
/// The name under which we ask an OAuth server for a token. It need not be registered there.
const OAUTH_CLIENT_ID: &str = "mco-rs";

/// A client for the registry of one image.
///
/// It speaks plain HTTP to a registry on loopback, and HTTPS to any other.
pub struct Registry {
    pub(super) http: HttpClient,
    pub(super) image: PullSpec,
    /// The registry's scheme, host and port, as in `https://quay.io`.
    origin: String,
    /// The login from the pull secret.
    login: Option<Login>,
    /// The `Authorization` header that answered the registry's last challenge.
    authorization: Option<String>,
}

/// A request to the registry. It is sent a second time if the registry asks for a login.
struct RegistryRequest<'a> {
    method: Method,
    url: Uri,
    /// The type of the body. For a request without a body, the types that the reply may have.
    media_type: &'a str,
    body: Option<&'a [u8]>,
}

impl Registry {
    /// Creates the client, without sending anything.
    pub fn new(http: &HttpClient, image: &PullSpec, credentials: &Credentials) -> Self {
        Self {
            http: http.clone(),
            image: image.clone(),
            origin: origin_of(&image.registry),
            login: credentials.login_for(image),
            authorization: None,
        }
    }

    /// Sends a GET request. `location` has one of the forms that [`Self::url_of`] accepts.
    pub(super) fn get(&mut self, location: &str, accept: &str) -> anyhow::Result<Response<Body>> {
        self.call(&RegistryRequest {
            method: Method::GET,
            url: self.url_of(location)?,
            media_type: accept,
            body: None,
        })
    }

    /// Sends a request with a body. `location` has one of the forms that [`Self::url_of`] accepts.
    pub(super) fn upload(
        &mut self,
        method: Method,
        location: &str,
        content_type: &str,
        body: &[u8],
    ) -> anyhow::Result<Response<Body>> {
        self.call(&RegistryRequest {
            method,
            url: self.url_of(location)?,
            media_type: content_type,
            body: Some(body),
        })
    }

    /// A location is a path below the repository, such as `manifests/latest`, or a whole URL.
    fn url_of(&self, location: &str) -> anyhow::Result<Uri> {
        let url = if location.contains("://") {
            location.to_owned()
        } else {
            format!("{}/v2/{}/{location}", self.origin, self.image.repository)
        };
        url.parse().context("the registry's address is not valid")
    }

    /// A registry may send us on to another server, which must never see the login.
    fn is_registry(&self, url: &Uri) -> bool {
        match self.origin.parse() {
            Ok(registry) => Origin::of(url) == Origin::of(&registry),
            Err(_) => false,
        }
    }

    /// Sends a request, and logs in if necessary. Any status but success is an error.
    fn call(&mut self, request: &RegistryRequest) -> anyhow::Result<Response<Body>> {
        let mut response = self.send(request)?;

        // A challenge names the server that gets the login, so only the registry's own counts.
        if response.status() == StatusCode::UNAUTHORIZED && self.is_registry(response.get_uri()) {
            let challenge = Challenge::of(response.headers());
            self.authorization = self.answer_challenge(challenge, &request.method)?;
            response = self.send(request)?;
        }

        if response.status().is_success() {
            Ok(response)
        } else if self.is_registry(response.get_uri()) {
            Err(self.refusal(response))
        } else {
            Err(self.refusal_by_other_server(&response).into())
        }
    }

    fn send(&self, request: &RegistryRequest) -> anyhow::Result<Response<Body>> {
        let media_type_header = match request.body {
            Some(_) => header::CONTENT_TYPE,
            None => header::ACCEPT,
        };
        let mut builder = Request::builder()
            .method(&request.method)
            .uri(&request.url)
            .header(media_type_header, request.media_type);

        if let Some(authorization) = &self.authorization
            && self.is_registry(&request.url)
        {
            builder = builder.header(header::AUTHORIZATION, authorization);
        }
        self.http.send(builder, request.body)
    }

    /// Returns the `Authorization` header that should let a request with this method through.
    fn answer_challenge(
        &self,
        challenge: Challenge,
        method: &Method,
    ) -> anyhow::Result<Option<String>> {
        let Challenge::Bearer { realm, service } = challenge else {
            return Ok(self.login.clone().and_then(|login| login.basic));
        };
        let realm = realm.context("the registry asks for a token, and does not say from where")?;
        ensure!(
            self.is_safe_token_server(&realm),
            "the registry asks for a login over plain HTTP; give its token server a certificate"
        );

        let actions = if method == Method::GET {
            "pull"
        } else {
            "pull,push"
        };
        let scope = format!("repository:{}:{actions}", self.image.repository);
        let mut parameters = Vec::new();
        if let Some(service) = &service {
            parameters.push(("service", service.as_str()));
        }
        parameters.push(("scope", &scope));

        let response = self.ask_token_server(&realm, parameters)?;
        let token = self.token_in(response)?;
        Ok(Some(format!("Bearer {token}")))
    }

    /// The login may travel unencrypted only if the registry and its token server are both on
    /// loopback.
    fn is_safe_token_server(&self, realm: &str) -> bool {
        if realm.starts_with("https://") {
            return true;
        }
        let Ok(realm) = realm.parse::<Uri>() else {
            return false;
        };
        realm.host().is_some_and(is_loopback) && self.origin.starts_with("http://")
    }

    /// Asks a token server for a token. Without a login, the token is an anonymous one.
    fn ask_token_server<'a>(
        &'a self,
        realm: &str,
        mut parameters: Vec<(&'a str, &'a str)>,
    ) -> anyhow::Result<Response<Body>> {
        let login = self.login.as_ref();
        if let Some(identity_token) = login.and_then(|login| login.identity_token.as_ref()) {
            parameters.push(("grant_type", "refresh_token"));
            parameters.push(("refresh_token", identity_token));
            parameters.push(("client_id", OAUTH_CLIENT_ID));
            let request = Request::post(realm)
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                .extension(SecretBody);
            let form = encode_form(&parameters);
            return self.http.send(request, Some(form.as_bytes()));
        }

        let mut request = Request::get(with_query(realm, &parameters));
        if let Some(basic) = login.and_then(|login| login.basic.as_ref()) {
            request = request.header(header::AUTHORIZATION, basic);
        }
        self.http.send(request, None)
    }

    fn token_in(&self, response: Response<Body>) -> anyhow::Result<String> {
        if !response.status().is_success() {
            return Err(self.refusal(response));
        }
        let body = self.http.read_body(response, MAX_SMALL_REPLY_BYTES)?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();

        let token = match reply["token"].as_str() {
            Some("") | None => reply["access_token"].as_str(),
            token => token,
        };
        let token = token.context("the registry's token server sent no token")?;
        Ok(token.to_owned())
    }

    /// The error for a status other than success. It is usually [`Unavailable`], since an image may
    /// be pushed, or a login renewed, at any moment.
    fn refusal(&self, response: Response<Body>) -> anyhow::Error {
        let status = response.status();
        let pause = retry_after(&response);
        let detail = match self.error_message_in(response) {
            Some(message) => format!(" ({message:.200})"),
            None => String::new(),
        };
        let problem = format!("{} answered {status}{detail}", self.image.registry);

        let remedy = match (status, pause) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => match self.login {
                None => "add a login for it to the pull secret",
                Some(_) => "renew its login in the pull secret, and check that account's rights",
            },
            (StatusCode::NOT_FOUND, _) => "check the image's name, and that it was pushed",
            // The HTTP client has already waited for as long as it will, so no caller should hurry.
            (_, Some(pause)) => return anyhow!("{problem}; try again in {} s", pause.as_secs()),
            _ => "check the registry",
        };
        Unavailable(format!("{problem}; {remedy}")).into()
    }

    fn refusal_by_other_server(&self, response: &Response<Body>) -> Unavailable {
        Unavailable(format!(
            "{} sent us on to {}, which gets no login and answered {}; check the registry",
            self.image.registry,
            Origin::of(response.get_uri()),
            response.status()
        ))
    }

    /// The first message on a registry's error page, with its control characters escaped.
    fn error_message_in(&self, response: Response<Body>) -> Option<String> {
        let body = self.http.read_body(response, MAX_SMALL_REPLY_BYTES).ok()?;
        let page: Value = serde_json::from_slice(&body).ok()?;
        let message = page["errors"][0]["message"].as_str()?;
        Some(message.escape_debug().to_string())
    }
}

fn origin_of(registry: &str) -> String {
    if registry == DOCKER_HUB {
        return format!("https://{DOCKER_HUB_API_HOST}");
    }
    match registry.parse::<Authority>() {
        Ok(authority) if is_loopback(authority.host()) => format!("http://{registry}"),
        _ => format!("https://{registry}"),
    }
}
