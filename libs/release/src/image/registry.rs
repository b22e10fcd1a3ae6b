//! Requests to one repository, with its login.

use anyhow::{Context, bail, ensure};
use http::{Method, Request, Response, header};
use mco_web::{Unavailable, Web, is_loopback};
use serde_json::Value;
use ureq::Body;

use super::reference::{DOCKER_HUB, PullSpec};
use crate::Credentials;

const SMALL_REPLY: u64 = 64 << 10;

/// The registry of one image. One on loopback is spoken to in plain HTTP, and any other in HTTPS.
pub struct Registry {
    pub(super) web: Web,
    pub(super) image: PullSpec,
    origin: String,
    basic: Option<String>,
    /// What the registry last accepted.
    authorization: Option<String>,
}

impl Registry {
    /// It sends nothing yet.
    pub fn new(web: &Web, image: &PullSpec, credentials: &Credentials) -> Self {
        let is_local = image
            .registry
            .parse::<http::uri::Authority>()
            .is_ok_and(|address| is_loopback(address.host()));
        let host = if image.registry == DOCKER_HUB {
            "registry-1.docker.io"
        } else {
            &image.registry
        };
        let origin = format!("{}://{host}", if is_local { "http" } else { "https" });
        Self {
            web: web.clone(),
            image: image.clone(),
            origin,
            basic: credentials.basic(image),
            authorization: None,
        }
    }

    /// `path` is below the repository, unless it is a URL or begins with a slash.
    pub(super) fn call(
        &mut self,
        method: &Method,
        path: &str,
        media_type: &str,
        body: Option<&[u8]>,
    ) -> anyhow::Result<Response<Body>> {
        let url = match path {
            _ if path.starts_with('/') => format!("{}{path}", self.origin),
            _ if path.contains("://") => path.into(),
            _ => format!("{}/v2/{}/{path}", self.origin, self.image.repository),
        };
        // An upload may be sent on to another server, which must not see the login.
        let is_own = url.starts_with(&format!("{}/", self.origin));
        let send = |this: &Self| {
            let type_header = if body.is_some() {
                header::CONTENT_TYPE
            } else {
                header::ACCEPT
            };
            let mut request = Request::builder()
                .method(method)
                .uri(&url)
                .header(type_header, media_type);
            if let Some(value) = this.authorization.as_ref().filter(|_| is_own) {
                request = request.header(header::AUTHORIZATION, value);
            }
            this.web.send(request, body)
        };
        let mut reply = send(self)?;
        if reply.status() == 401 && is_own {
            self.log_in(
                header_of(&reply, header::WWW_AUTHENTICATE),
                if method == Method::GET {
                    "pull"
                } else {
                    "pull,push"
                },
            )?;
            reply = send(self)?;
        }
        if reply.status().is_success() {
            Ok(reply)
        } else {
            Err(self.refusal(reply).into())
        }
    }

    fn log_in(&mut self, challenge: &str, actions: &str) -> anyhow::Result<()> {
        if !challenge.to_ascii_lowercase().starts_with("bearer ") {
            self.authorization = self.basic.clone();
            return Ok(());
        }
        let realm = parameter(challenge, "realm")
            .context("the registry asks for a token, and does not say from where")?;
        let is_local = realm
            .parse::<http::Uri>()
            .is_ok_and(|uri| uri.host().is_some_and(is_loopback));
        ensure!(
            realm.starts_with("https://") || is_local && self.origin.starts_with("http://"),
            "the registry asks for a login over plain HTTP; give its token server a certificate"
        );
        let scope = format!("repository:{}:{actions}", self.image.repository);
        let service = parameter(challenge, "service").map(|service| ("service", service));
        let query: Vec<_> = service.into_iter().chain([("scope", &*scope)]).collect();
        let request = Request::get(Web::with_query(realm, &query));
        let request = self.basic.iter().fold(request, |request, basic| {
            request.header(header::AUTHORIZATION, basic)
        });
        let reply = self.web.send(request, None)?;
        if !reply.status().is_success() {
            bail!(self.refusal(reply));
        }
        let answer: Value =
            serde_json::from_slice(&self.web.read(reply, SMALL_REPLY)?).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        self.authorization = Some(format!(
            "Bearer {}",
            token.context("the registry's token server sent no token")?
        ));
        Ok(())
    }

    fn refusal(&self, reply: Response<Body>) -> Unavailable {
        let status = reply.status();
        let body = self.web.read(reply, SMALL_REPLY).unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let said = body["errors"][0]["message"]
            .as_str()
            .map(|text| format!(" ({:.200})", text.escape_debug().to_string()));
        let remedy = match (status.as_u16(), &self.basic) {
            (401 | 403, None) => "add a login for it to the pull secret",
            (401 | 403, Some(_)) => {
                "renew its login in the pull secret, and check that account's rights"
            }
            (404, _) => "check the image's name, and that it was pushed",
            _ => "check the registry",
        };
        Unavailable(format!(
            "{} answered {status}{}; {remedy}",
            self.image.registry,
            said.unwrap_or_default()
        ))
    }
}

pub(super) fn header_of(reply: &Response<Body>, name: header::HeaderName) -> &str {
    reply
        .headers()
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

/// One `name="value"` of a challenge.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let parts: Vec<_> = challenge.split('"').collect();
    let is_named = |before: &str| {
        before
            .rsplit([' ', ','])
            .next()
            .and_then(|key| key.strip_suffix('='))
            == Some(name)
    };
    parts
        .as_chunks()
        .0
        .iter()
        .find(|[before, _]| is_named(before))
        .map(|[_, value]| *value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_have_commas_in_its_values() {
        let challenge =
            r#"Bearer scope="repository:a:pull,push", realm="https://a/token",service="a""#;
        let found = ["realm", "service", "push"].map(|name| parameter(challenge, name));
        assert_eq!(found, [Some("https://a/token"), Some("a"), None]);
    }
}
