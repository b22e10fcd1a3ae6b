//! Sends requests to one repository of a registry, and logs in when the registry asks for it.

use anyhow::{Context, ensure};
use http::header::{self, HeaderName};
use http::uri::Authority;
use http::{Method, Request, Response, StatusCode, Uri};
use mco_web::{HttpClient, Unavailable, is_loopback, with_query};
use serde_json::Value;
use ureq::Body;

use super::challenge::Challenge;
use super::credentials::Credentials;
use crate::image::{DOCKER_HUB, PullSpec};

/// The limit on the reply of a token server, and on an error page.
const MAX_SMALL_REPLY_BYTES: u64 = 64 << 10;
const DOCKER_HUB_API_HOST: &str = "registry-1.docker.io";

/// A client for the registry of one image.
///
/// It speaks plain HTTP to a registry on loopback, and HTTPS to any other.
pub struct Registry {
    pub(super) http: HttpClient,
    pub(super) image: PullSpec,
    /// The registry's scheme, host and port, as in `https://quay.io`.
    origin: String,
    /// The login from the pull secret, as the value of an `Authorization` header.
    basic_login: Option<String>,
    /// The `Authorization` header that answered the registry's last challenge.
    authorization: Option<String>,
}

/// A request to the registry. It is sent a second time if the registry asks for a login.
struct RegistryRequest<'a> {
    method: Method,
    url: String,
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
            basic_login: credentials.basic_authorization(image),
            authorization: None,
        }
    }

    /// Sends a GET request. `location` has one of the forms that [`Self::url_of`] accepts.
    pub(super) fn get(&mut self, location: &str, accept: &str) -> anyhow::Result<Response<Body>> {
        self.call(&RegistryRequest {
            method: Method::GET,
            url: self.url_of(location),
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
            url: self.url_of(location),
            media_type: content_type,
            body: Some(body),
        })
    }

    /// A location is a path below the repository, such as `manifests/latest`. It can also be an
    /// absolute path or a whole URL, as in the `Location` header of a reply.
    fn url_of(&self, location: &str) -> String {
        if location.starts_with('/') {
            format!("{}{location}", self.origin)
        } else if location.contains("://") {
            location.to_owned()
        } else {
            format!("{}/v2/{}/{location}", self.origin, self.image.repository)
        }
    }

    /// A registry may direct an upload to another server, which must never see the login.
    fn may_see_login(&self, url: &str) -> bool {
        url.starts_with(&format!("{}/", self.origin))
    }

    /// Sends a request, and logs in if necessary. Any status but success is an error.
    fn call(&mut self, request: &RegistryRequest) -> anyhow::Result<Response<Body>> {
        let mut response = self.send(request)?;

        if response.status() == StatusCode::UNAUTHORIZED && self.may_see_login(&request.url) {
            let challenge = Challenge::parse(header_of(&response, header::WWW_AUTHENTICATE));
            self.authorization = self.answer_challenge(challenge, &request.method)?;
            response = self.send(request)?;
        }

        self.ensure_success(response)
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
            && self.may_see_login(&request.url)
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
            return Ok(self.basic_login.clone());
        };
        let realm = realm.context("the registry asks for a token, and does not say from where")?;
        ensure!(
            self.is_safe_token_server(realm),
            "the registry asks for a login over plain HTTP; give its token server a certificate"
        );

        let actions = if method == Method::GET {
            "pull"
        } else {
            "pull,push"
        };
        let scope = format!("repository:{}:{actions}", self.image.repository);
        let token_url = match service {
            Some(service) => with_query(realm, &[("service", service), ("scope", &scope)]),
            None => with_query(realm, &[("scope", &scope)]),
        };

        let token = self.fetch_token(&token_url)?;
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
    fn fetch_token(&self, url: &str) -> anyhow::Result<String> {
        let mut request = Request::get(url);
        if let Some(login) = &self.basic_login {
            request = request.header(header::AUTHORIZATION, login);
        }
        let response = self.http.send(request, None)?;
        let response = self.ensure_success(response)?;

        let body = self.http.read_body(response, MAX_SMALL_REPLY_BYTES)?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = reply["token"].as_str().or(reply["access_token"].as_str());
        let token = token.context("the registry's token server sent no token")?;
        Ok(token.to_owned())
    }

    /// Turns a status other than success into an error. That error is always [`Unavailable`], since
    /// an image may be pushed, or a login renewed, at any moment.
    fn ensure_success(&self, response: Response<Body>) -> anyhow::Result<Response<Body>> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }

        let detail = match self.error_message_in(response) {
            Some(message) => format!(" ({message:.200})"),
            None => String::new(),
        };
        let remedy = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => match self.basic_login {
                None => "add a login for it to the pull secret",
                Some(_) => "renew its login in the pull secret, and check that account's rights",
            },
            StatusCode::NOT_FOUND => "check the image's name, and that it was pushed",
            _ => "check the registry",
        };
        let registry = &self.image.registry;
        Err(Unavailable(format!("{registry} answered {status}{detail}; {remedy}")).into())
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

/// The value of a header. It is empty if the header is missing or is not text.
pub(super) fn header_of(response: &Response<Body>, name: HeaderName) -> &str {
    match response.headers().get(name) {
        Some(value) => value.to_str().unwrap_or_default(),
        None => "",
    }
}
