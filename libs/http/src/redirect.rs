//! Works out the request that follows a redirect.
//!
//! We follow redirects ourselves, so that each hop gets the login and the proxy that belong to its
//! own origin, and so that a body can be sent again.

use anyhow::{Context, ensure};
use http::request::Parts;
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri, header};

use crate::url::{Origin, resolve};

/// Marks a request whose body holds a secret. It may be redirected only within its origin.
///
/// Add it with [`http::request::Builder::extension`].
#[derive(Clone, Copy, Debug)]
pub struct SecretBody;

/// One of the requests in a chain of redirects.
pub(crate) struct Hop<'a> {
    /// The request as the caller made it.
    first: &'a Parts,
    /// Whether this hop or an earlier one went to another origin. That server may have chosen the
    /// rest of the way, so no secret goes along from then on, even back to the first origin.
    has_left_origin: bool,
    method: Method,
    pub(crate) url: Uri,
    pub(crate) body: Option<&'a [u8]>,
}

impl<'a> Hop<'a> {
    pub(crate) fn first(request: &'a Parts, body: Option<&'a [u8]>) -> Self {
        Self {
            first: request,
            has_left_origin: false,
            method: request.method.clone(),
            url: request.uri.clone(),
            body,
        }
    }

    pub(crate) fn request<B>(&self, body: B) -> Request<B> {
        let mut request = Request::new(body);
        *request.method_mut() = self.method.clone();
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = self.headers();
        request
    }

    /// The hop that `response` redirects to. Returns `None` if the response is no redirect.
    pub(crate) fn next<B>(&self, response: &Response<B>) -> anyhow::Result<Option<Self>> {
        let (method, body) = match response.status() {
            StatusCode::SEE_OTHER => (Method::GET, None),
            // Browsers also change the method after a 301 or a 302. An upload would then seem to
            // succeed although nothing was stored.
            StatusCode::MOVED_PERMANENTLY
            | StatusCode::FOUND
            | StatusCode::TEMPORARY_REDIRECT
            | StatusCode::PERMANENT_REDIRECT => (self.method.clone(), self.body),
            _ => return Ok(None),
        };
        let Some(location) = response.headers().get(header::LOCATION) else {
            return Ok(None);
        };

        let origin = Origin::of(&self.url);
        let location = String::from_utf8_lossy(location.as_bytes());
        let url = resolve(&self.url, &location)
            .with_context(|| format!("{origin} redirects to an address that is not valid"))?;
        let next = Self {
            first: self.first,
            has_left_origin: self.has_left_origin || Origin::of(&url) != origin,
            method,
            url,
            body,
        };

        let has_secret_body = body.is_some() && self.first.extensions.get::<SecretBody>().is_some();
        let would_leak_body = has_secret_body && next.has_left_origin;
        ensure!(
            !would_leak_body,
            "{origin} redirects a login to {}, which may not see it",
            Origin::of(&next.url)
        );
        Ok(Some(next))
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = self.first.headers.clone();
        if self.has_left_origin {
            headers.remove(header::AUTHORIZATION);
            headers.remove(header::COOKIE);
        }
        if self.method != self.first.method {
            headers.remove(header::CONTENT_TYPE);
        }
        headers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow<'a>(hop: &Hop<'a>, location: &str) -> Hop<'a> {
        let redirect = Response::builder().status(307).header("Location", location);
        hop.next(&redirect.body(()).unwrap()).unwrap().unwrap()
    }

    fn has_login(hop: &Hop) -> bool {
        hop.headers().contains_key(header::AUTHORIZATION)
    }

    #[test]
    fn a_login_that_was_left_behind_does_not_come_back_with_the_first_origin() {
        let request = Request::get("https://a.example/1").header("Authorization", "secret");
        let (request, ()) = request.body(()).unwrap().into_parts();

        let within = follow(&Hop::first(&request, None), "/2");
        let away = follow(&within, "https://b.example/3");
        let back = follow(&away, "https://a.example/4");

        assert_eq!([&within, &away, &back].map(has_login), [true, false, false]);
    }
}
