//! `kubectl mco release` against registries that redirect, are busy, or ask for a login. The
//! operator has the same client. These tests need no cluster.

use std::fs;
use std::future::ready;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::response::{IntoResponse, Response};
use http::{Method, StatusCode, header};
use mco_tests::{Registry, Server, binary};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use super::relays::{TlsFront, Tunnel};
use crate::support::*;

type Request = http::Request<Vec<u8>>;

/// The user `u` with the password `p`, in base64.
const LOGIN: &str = "dTpw";
const PODMAN_FILE: &str = "run/containers/auth.json";
const DOCKER_FILE: &str = ".docker/config.json";

/// A user's home folder with the manifests of a release, and the user's environment.
struct Workstation {
    home: TempDir,
    env: Vec<(&'static str, String)>,
}

impl Workstation {
    fn new() -> Self {
        let workstation = Self {
            home: tempfile::tempdir().unwrap(),
            env: Vec::new(),
        };
        workstation.write("manifests/a.yaml", config_map("a", "b", json!({})));
        workstation
    }

    fn write(&self, name: &str, contents: impl ToString) -> PathBuf {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents.to_string()).unwrap();
        path
    }

    fn log_in(&self, file: &str, registry: SocketAddr, entry: Value) {
        self.write(file, json!({"auths": {registry.to_string(): entry}}));
    }

    async fn push(&self, registry: impl ToString) -> Result<String, String> {
        let image = format!("{}/release:1", registry.to_string());
        let arguments = [
            "new",
            "--name=1.0.0",
            "-f",
            "manifests",
            "--to-image",
            &image,
        ];
        self.release(&arguments).await
    }

    async fn pull(&self, registry: impl ToString) -> Result<String, String> {
        let image = format!("{}/release:1", registry.to_string());
        self.release(&["info", &image]).await
    }

    /// Returns what the command printed, as an error if it failed.
    async fn release(&self, arguments: &[&str]) -> Result<String, String> {
        let home = self.home.path();
        let mut command = Command::new(binary("kubectl-mco").unwrap());
        command.arg("release").args(arguments).current_dir(home);
        command
            .env_clear()
            .env("HOME", home)
            .env("PATH", home.join("bin"));
        command.env("XDG_RUNTIME_DIR", home.join("run"));
        command.envs(self.env.clone());

        let output = command.output().await.unwrap();
        if output.status.success() {
            Ok(printed_text(&output))
        } else {
            Err(printed_text(&output))
        }
    }
}

async fn serve(answer: impl Fn(&Request) -> Response + Clone + Send + Sync + 'static) -> Server {
    let server = Server::start(move |request| ready(answer(&request)));
    server.await.unwrap()
}

fn authorization(request: &Request) -> &str {
    match request.headers().get(header::AUTHORIZATION) {
        Some(value) => value.to_str().unwrap(),
        None => "",
    }
}

fn redirect(location: String) -> Response {
    (
        StatusCode::TEMPORARY_REDIRECT,
        [(header::LOCATION, location)],
    )
        .into_response()
}

fn redirect_to(server: SocketAddr, request: &Request) -> Response {
    redirect(format!("http://{server}{}", request.uri()))
}

fn challenge(text: &str) -> Response {
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, text)]).into_response()
}

/// Asks for a token from the path `/token` of the server that got `request`.
fn challenge_for_token(request: &Request) -> Response {
    let host = request.headers()[header::HOST].to_str().unwrap();
    challenge(&format!(
        r#"Bearer realm="http://{host}/token",service="s""#
    ))
}

/// A server that sends those who have the [`LOGIN`] on to `storage`.
async fn guard_with_password(storage: SocketAddr) -> Server {
    serve(move |request| {
        if authorization(request) != format!("Basic {LOGIN}") {
            return challenge("Basic");
        }
        redirect_to(storage, request)
    })
    .await
}

#[tokio::test]
async fn a_server_that_we_are_redirected_to_cannot_ask_for_the_login() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let shared = seen.clone();
    let other = serve(move |request| {
        shared
            .lock()
            .unwrap()
            .push(authorization(request).to_owned());
        challenge_for_token(request)
    })
    .await;
    let registry = guard_with_password(other.address()).await;
    let workstation = Workstation::new();
    workstation.log_in(DOCKER_FILE, registry.address(), json!({"auth": LOGIN}));
    let other_address = other.address();
    let open_registry = serve(move |request| redirect_to(other_address, request)).await;
    workstation.log_in(PODMAN_FILE, open_registry.address(), json!({"auth": LOGIN}));

    for registry in [open_registry.address(), registry.address()] {
        let error = workstation.pull(registry).await.unwrap_err();

        assert_eq!(std::mem::take(&mut *seen.lock().unwrap()), [""]);
        assert_contains(&error, &format!("sent us on to {other_address}"));
    }
}

#[tokio::test]
async fn a_redirect_within_a_registry_keeps_the_login_and_the_upload() {
    let storage = Registry::in_memory().await.unwrap();
    let storage_address = storage.address();
    let registry = serve(move |request| {
        if !request.uri().path().starts_with("/moved/") {
            return redirect(format!("/moved{}", request.uri()));
        }
        if authorization(request) != format!("Basic {LOGIN}") {
            return challenge("Basic");
        }
        redirect_to(storage_address, request)
    })
    .await;
    let workstation = Workstation::new();
    workstation.log_in(DOCKER_FILE, registry.address(), json!({"auth": LOGIN}));

    let pushed = workstation.push(registry.address()).await.unwrap();

    assert_contains(
        &workstation.pull(registry.address()).await.unwrap(),
        pushed.trim(),
    );
}

#[tokio::test]
async fn a_registry_that_redirects_without_end_is_given_up() {
    let registry = serve(|request| redirect(request.uri().to_string())).await;

    let error = Workstation::new().pull(registry.address()).await;

    assert_contains(&error.unwrap_err(), "redirects more than 10 times");
}

#[tokio::test]
async fn a_busy_registry_is_waited_for_unless_it_asks_for_too_long() {
    let storage = Registry::in_memory().await.unwrap();
    let storage_address = storage.address();
    let pauses = Arc::new(Mutex::new(vec!["0", "2", "3600"]));
    let registry = serve(move |request| match pauses.lock().unwrap().pop() {
        Some(pause) => (
            StatusCode::TOO_MANY_REQUESTS,
            [(header::RETRY_AFTER, pause)],
        )
            .into_response(),
        None => redirect_to(storage_address, request),
    })
    .await;
    let workstation = Workstation::new();

    let error = workstation.push(registry.address()).await.unwrap_err();
    assert_contains(&error, "429 Too Many Requests; try again in 3600 s");

    let started = Instant::now();
    workstation.push(registry.address()).await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(2));
}

#[tokio::test]
async fn the_first_of_the_usual_files_that_has_a_login_for_the_registry_is_used() {
    let storage = Registry::in_memory().await.unwrap();
    let guard = guard_with_password(storage.address()).await;
    let registry = guard.address();
    let mut workstation = Workstation::new();
    workstation.env.push(("REGISTRY_AUTH_FILE", String::new()));
    workstation.log_in(DOCKER_FILE, registry, json!({"auth": LOGIN}));

    let other_registry = r#"{"auths": {"other.example": {"auth": "b3RoZXI="}}}"#;
    for podman_logins in ["", r#"{"auths": {}}"#, other_registry] {
        workstation.write(PODMAN_FILE, podman_logins);
        workstation.push(registry).await.unwrap();
    }

    workstation.log_in(
        ".config/containers/auth.json",
        registry,
        json!({"auth": "b2xk"}),
    );
    assert_contains(
        &workstation.pull(registry).await.unwrap_err(),
        "renew its login",
    );
}

#[tokio::test]
async fn only_the_usual_files_may_run_a_credential_helper() {
    let storage = Registry::in_memory().await.unwrap();
    let guard = guard_with_password(storage.address()).await;
    let registry = guard.address();
    let mut workstation = Workstation::new();
    let file = workstation.write(DOCKER_FILE, json!({"credsStore": "vault"}));

    // A missing helper does not keep us from a registry that needs no login.
    let printed = workstation.push(storage.address()).await.unwrap();
    assert_contains(&printed, r#"cannot run "docker-credential-vault""#);

    let login = json!({"Username": "u", "Secret": "p"});
    let script =
        format!("#!/bin/sh\nread server\n[ $1/$server = get/{registry} ] && echo '{login}'");
    let helper = workstation.write("bin/docker-credential-vault", script);
    fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
    workstation.pull(registry).await.unwrap();

    workstation
        .env
        .push(("REGISTRY_AUTH_FILE", file.display().to_string()));
    assert_contains(
        &workstation.pull(registry).await.unwrap_err(),
        "add a login",
    );
}

#[tokio::test]
async fn an_identity_token_is_exchanged_for_a_token_and_follows_no_redirect() {
    let storage = Registry::in_memory().await.unwrap();
    let storage_address = storage.address();
    let registry = serve(move |request| {
        let form = String::from_utf8_lossy(request.body());
        let is_exchange = request.method() == Method::POST && request.uri() == "/token";
        if is_exchange && form.contains("grant_type=refresh_token&refresh_token=a%2Bb&") {
            r#"{"token": "", "access_token": "t"}"#.into_response()
        } else if is_exchange || authorization(request) == "Bearer t" {
            redirect_to(storage_address, request)
        } else {
            challenge_for_token(request)
        }
    })
    .await;
    let workstation = Workstation::new();

    let entry = json!({"auth": "MDAwMDo=", "identitytoken": "a+b"});
    workstation.log_in(DOCKER_FILE, registry.address(), entry);
    workstation.push(registry.address()).await.unwrap();

    let entry = json!({"identitytoken": "redirected"});
    workstation.log_in(DOCKER_FILE, registry.address(), entry);
    let error = workstation.pull(registry.address()).await.unwrap_err();
    assert_contains(&error, "which may not see it");
}

#[tokio::test]
async fn a_self_signed_registry_is_reached_through_either_kind_of_proxy() {
    let name = "registry.invalid";
    let storage = Registry::in_memory().await.unwrap();
    let front = TlsFront::start(name, storage.address()).await;
    let proxy = Tunnel::start(front.address()).await;
    let mut workstation = Workstation::new();
    workstation
        .env
        .push(("HTTPS_PROXY", proxy.address().to_string()));

    let error = workstation.push(name).await.unwrap_err();
    assert_contains_all(&error, &["through the proxy", "UnknownIssuer"]);

    let certificate = workstation.write("registry.crt", front.certificate());
    workstation
        .env
        .push(("SSL_CERT_FILE", certificate.display().to_string()));
    workstation.push(name).await.unwrap();
    assert_contains(&proxy.take_handshakes(), "CONNECT registry.invalid:443");

    workstation
        .env
        .push(("HTTPS_PROXY", format!("socks5://u:p@{}", proxy.address())));
    workstation.pull(name).await.unwrap();
    assert_contains(&proxy.take_handshakes(), "SOCKS u:p@registry.invalid");
}
