//! Pulling and verifying a release: registries that misbehave, images that are bad, tags,
//! signatures and logins.

use std::future::ready;
use std::net::{SocketAddr, TcpListener};

use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, Request, StatusCode, header};
use mco_crds::names;
use mco_tests::{Reply, Server};
use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::images::{
    digest_of, image_name, image_with_file, image_with_layer, image_with_link, serve_blob,
    sha256_hex,
};
use super::manifests::{annotated, setting};
use super::release_cluster::{ReleaseCluster, history};
use super::signer::Signer;
use crate::support::*;

/// The names of the folders in the operator's cache, sorted.
fn cached_folders(releases: &ReleaseCluster) -> Vec<String> {
    let mut folders = Vec::new();
    for entry in releases.cache.read_dir().unwrap() {
        folders.push(entry.unwrap().file_name().into_string().unwrap());
    }
    folders.sort();
    folders
}

/// The name of the cache's folder for an image.
fn cache_folder(image: &str) -> String {
    sha256_hex(image)
}

/// An image that must be refused, and words from the reason.
struct BadImage {
    image: String,
    error: &'static str,
}

/// A well-formed digest that no registry has.
fn missing_digest() -> String {
    format!("sha256:{:064}", 0)
}

/// Images that cannot be downloaded. Connections to `closed` are refused, and those to `silent`
/// are never answered.
fn bad_downloads(
    releases: &ReleaseCluster,
    closed: SocketAddr,
    silent: SocketAddr,
) -> Vec<BadImage> {
    let registry = &releases.registry;
    let missing = missing_digest();
    let stalling = serve_blob(registry, "stalling");
    registry.serve(&stalling, Reply::Stalling("sta".into()));
    let altered = serve_blob(registry, "original");
    registry.serve(&altered, Reply::Whole("tampered".into()));
    let huge_manifest = serve_blob(registry, vec![b' '; 5 << 20]);

    vec![
        BadImage {
            image: format!("{closed}/release@{missing}"),
            error: "Connection refused",
        },
        BadImage {
            image: format!("{silent}/release@{missing}"),
            error: "it was silent for 2s",
        },
        BadImage {
            image: image_with_layer(registry, &stalling, 8),
            error: "the reply broke off: it was silent for 2s",
        },
        BadImage {
            image: image_name(registry, &missing),
            error: "404 Not Found; check the image's name",
        },
        BadImage {
            image: image_name(registry, &altered),
            error: "the image's manifest: the registry sent content with digest",
        },
        BadImage {
            image: image_with_layer(registry, &altered, 8),
            error: "the registry sent content with digest",
        },
        BadImage {
            image: image_name(registry, &huge_manifest),
            error: "larger than 4096 KiB",
        },
        BadImage {
            image: image_with_layer(registry, &missing, 3 << 30),
            error: "over the limit of 2 GiB",
        },
    ]
}

/// Images that are too large when unpacked, try to write outside the cache, or are no release.
fn bad_contents(releases: &ReleaseCluster) -> Vec<BadImage> {
    let registry = &releases.registry;
    let beside_cache = releases.cache.with_file_name("escaped");
    let beside_cache = beside_cache.to_str().unwrap();

    vec![
        BadImage {
            image: image_with_file(registry, "release-manifests/a.yaml", 257 << 20),
            error: "larger than the limit of 256 MiB",
        },
        BadImage {
            image: image_with_file(registry, "../../escaped", 0),
            error: r#"the path "../../escaped" has ".." in it"#,
        },
        BadImage {
            image: image_with_link(registry, "release-manifests", beside_cache),
            error: "leads out of the release",
        },
        BadImage {
            image: image_with_file(registry, "bin/sh", 0),
            error: "it has no release-manifests/release-metadata",
        },
        BadImage {
            image: "no image".to_owned(),
            error: "is not an image's name",
        },
    ]
}

/// A release that cannot be retrieved is refused with its reason, and `force` does not change
/// that. It leaves no trace in the history or on the disk, and the installed release is not
/// affected.
#[tokio::test]
async fn a_bad_registry_or_release_is_refused_even_with_force_and_the_current_one_goes_on() {
    let releases = ReleaseCluster::new().await;
    let first = releases.push("4.2.1", &[]).await;
    let operator = releases.start_operator(&first, &["--pull-timeout=2s"]);
    let installed = releases.wait_until_at("4.2.1").await;

    // One socket listens but never accepts. The other holds its port but does not listen.
    let silent_socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed_socket = TcpSocket::new_v4().unwrap();
    closed_socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let silent = silent_socket.local_addr().unwrap();
    let closed = closed_socket.local_addr().unwrap();
    let mut bad_images = bad_downloads(&releases, closed, silent);
    bad_images.extend(bad_contents(&releases));

    for BadImage { image, error } in bad_images {
        releases.request_by_force(&image).await;
        releases.wait_for("ReleaseAccepted", error).await;
        let about_this_image = format!("image={image:?} failure=");
        let status = releases
            .wait_for("ReleaseAccepted", &about_this_image)
            .await;
        assert_eq!(status.desired, installed.desired);
        assert_eq!(status.history, installed.history);
        assert!(status.conditions.get_if_false("ReleaseAccepted").is_some());
        assert!(status.conditions.get_if_false("Failing").is_some());
    }
    assert_eq!(cached_folders(&releases), [cache_folder(&first)]);
    let cache_and_siblings = releases.cache.parent().unwrap().read_dir().unwrap();
    assert_eq!(cache_and_siblings.count(), 1);

    // A good release is refused too, if it is not the version that the request names.
    let other_version = releases.push("4.2.3", &[]).await;
    let mismatch = json!({"image": other_version, "version": "4.2.2", "force": true});
    releases.request_update(mismatch).await;
    releases
        .wait_for("ReleaseAccepted", "False VerifyPayloadVersion")
        .await;

    // With its cache, a restarted operator applies the release while the registry is down.
    let no_answer = Reply::Stalling("".into());
    releases.registry.serve(digest_of(&first), no_answer);
    drop(operator);
    releases.delete_release_setting().await;
    let _operator = releases.start_operator(&first, &[]);
    releases.wait_for_setting("release", "4.2.1").await;
}

/// A tag can be moved, so a release that is named by one is accepted only by force. If the tag is
/// later moved, its new contents are not applied.
#[tokio::test]
async fn a_tag_needs_force_and_cannot_change_what_was_accepted() {
    let releases = ReleaseCluster::new().await;
    let first = releases.push("4.2.1", &[]).await;
    let operator = releases.start_operator(&first, &[]);
    releases.wait_until_at("4.2.1").await;

    let accepted_file = ("0000_20_a_b", setting("b", "accepted"));
    releases.push("4.2.1", &[accepted_file]).await;
    let tag = format!("{}/release:4.2.1", releases.registry.address());
    releases.request(&tag).await;
    releases
        .wait_for("ReleaseAccepted", "name the release by its digest")
        .await;

    releases.request_by_force(&tag).await;
    releases.wait_for_setting("b", "accepted").await;
    let status = releases.wait_until_at("4.2.1").await;
    assert_eq!(history(&status), ["4.2.1 Completed"; 2]);
    let mut expected_folders = [cache_folder(&first), cache_folder(&tag)];
    expected_folders.sort();
    assert_eq!(cached_folders(&releases), expected_folders);

    // The tag is moved, and an operator with an empty cache has to pull it again.
    drop(operator);
    std::fs::remove_dir_all(&releases.cache).unwrap();
    let changed_file = ("0000_20_a_b", setting("b", "moved"));
    releases.push("4.2.1", &[changed_file]).await;
    let _operator = releases.start_operator(&first, &[]);
    let has_changed = "it no longer holds the files that were accepted";
    releases.wait_for("Failing", has_changed).await;
    assert_eq!(releases.setting("b").await.unwrap(), "accepted");
}

/// Keys come from the installed release and from the administrator's ConfigMap. A new release is
/// not even downloaded until every key has signed it, unless it is requested by force.
#[tokio::test]
async fn with_keys_in_the_cluster_or_the_release_every_one_must_have_signed() {
    let releases = ReleaseCluster::new().await;
    let cluster = &releases.cluster;
    let administrator = Signer::new();
    let vendor = Signer::new();
    let first = releases.push("4.2.1", &[]).await;
    let _operator = releases.start_operator(&first, &[]);
    releases.wait_until_at("4.2.1").await;

    // With no key yet, a release is accepted unverified. This one brings the vendor's key, and
    // names the registry as the store of signatures.
    let mut keys = annotated(setting("keys", ""), "verification-config-map");
    keys["data"] = json!({
        "verifier-public-key-theirs": vendor.public_key(),
        "store-a": format!("http://{}/store", releases.registry.address()),
    });
    let with_keys = releases.push("4.2.2", &[("0000_20_a_keys", keys)]).await;
    releases.request(&with_keys).await;
    let status = releases.wait_until_at("4.2.2").await;
    assert!(!status.history[0].verified);

    // The administrator adds a key of their own.
    let key = json!({"verifier-public-key-ours": administrator.public_key()});
    let keys = config_map(names::NAMESPACE, names::VERIFICATION_CONFIG_MAP, key);
    cluster.apply(keys).await;

    // The store has the vendor's signature, but the administrator's is for another release.
    let signed = releases.push("4.2.3", &[]).await;
    let unsigned = releases.push("4.2.4", &[]).await;
    let for_other_release = Reply::Whole(administrator.sign(&unsigned).into());
    releases.registry.serve("signature-1", for_other_release);
    let from_vendor = Reply::Whole(vendor.sign(&signed).into());
    releases.registry.serve("signature-2", from_vendor);
    releases.request(&signed).await;
    let lacks_signature = "no valid signature by verifier-public-key-ours \
                           of ConfigMap release-verification (one is for";
    releases.wait_for("ReleaseAccepted", lacks_signature).await;
    assert!(
        !cached_folders(&releases).contains(&cache_folder(&signed)),
        "it was downloaded before it was verified"
    );

    // The missing signature can be supplied in the cluster.
    let signature = signature_config_map(&signed, &administrator.sign(&signed));
    cluster.apply(signature).await;
    let status = releases.wait_until_at("4.2.3").await;
    assert!(status.history[0].verified);

    // Force overrides a missing signature, and the history records that risk.
    releases.request(&unsigned).await;
    releases
        .wait_for("ReleaseAccepted", "False RetrievePayload")
        .await;
    releases.request_by_force(&unsigned).await;
    let status = releases.wait_until_at("4.2.4").await;
    let forced = &status.history[0];
    assert!(!forced.verified, "{forced:?}");
    let risk = "The update cannot be verified";
    assert!(forced.accepted_risks.starts_with(risk), "{forced:?}");
}

/// A ConfigMap that holds one signature of an image, as a cluster with no network would be given.
fn signature_config_map(image: &str, signature: &[u8]) -> Value {
    let key = format!("{}-1", digest_of(image).replace(':', "-"));
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": "signatures",
            "namespace": names::NAMESPACE,
            "labels": {names::label::SIGNATURES: ""},
        },
        "binaryData": {key: BASE64_STANDARD.encode(signature)},
    })
}

/// Large registries exchange a login for a token, and then redirect to a storage service. The
/// operator asks for a login until the pull secret has one, and never shows storage its token.
#[tokio::test]
async fn a_token_is_fetched_with_the_pull_secret_and_does_not_follow_a_redirect() {
    let releases = ReleaseCluster::new().await;
    let image = releases.push("4.2.1", &[]).await;

    // A request goes to the guard, from there to storage, and from there to the stand-in registry.
    let registry_address = releases.registry.address();
    let storage =
        Server::start(move |request| ready(answer_as_storage(&request, registry_address)));
    let storage = storage.await.unwrap();
    let storage_address = storage.address();
    let guard = Server::start(move |request| ready(answer_as_guard(&request, storage_address)));
    let guard = guard.await.unwrap();
    let guarded_image = image.replace(&registry_address.to_string(), &guard.address().to_string());

    let _operator = releases.start_operator(&guarded_image, &[]);
    let needs_login = "401 Unauthorized; add a login for it to the pull secret";
    releases.wait_for("ReleaseAccepted", needs_login).await;

    releases.add_pull_secret(guard.address()).await;
    releases.wait_until_at("4.2.1").await;
}

/// Gives the token `t` to the user `u` with the password `p`, and redirects the requests that
/// carry that token.
fn answer_as_guard(request: &Request<Vec<u8>>, storage: SocketAddr) -> Response {
    let path = request.uri().to_string();
    let authorization = header_text(request, header::AUTHORIZATION);

    let asks_for_token = path == "/token?service=guard&scope=repository%3Arelease%3Apull";
    if asks_for_token && authorization == "Basic dTpw" {
        return r#"{"token": "t"}"#.into_response();
    }
    if authorization == "Bearer t" {
        return (StatusCode::FOUND, same_path_at(storage, request)).into_response();
    }

    let host = header_text(request, header::HOST);
    let challenge = format!(r#"Bearer realm="http://{host}/token",service="guard""#);
    let headers = [(header::WWW_AUTHENTICATE, challenge)];
    (StatusCode::UNAUTHORIZED, headers).into_response()
}

/// Refuses a request that carries credentials, and redirects any other.
fn answer_as_storage(request: &Request<Vec<u8>>, registry: SocketAddr) -> Response {
    let status = if request.headers().contains_key(header::AUTHORIZATION) {
        StatusCode::BAD_REQUEST
    } else {
        StatusCode::FOUND
    };
    (status, same_path_at(registry, request)).into_response()
}

/// The headers that redirect this request to another server.
fn same_path_at(server: SocketAddr, request: &Request<Vec<u8>>) -> [(HeaderName, String); 1] {
    let location = format!("http://{server}{}", request.uri());
    [(header::LOCATION, location)]
}

/// The value of a header, or the empty string if the request has none.
fn header_text(request: &Request<Vec<u8>>, name: HeaderName) -> &str {
    match request.headers().get(name) {
        Some(value) => value.to_str().unwrap(),
        None => "",
    }
}
