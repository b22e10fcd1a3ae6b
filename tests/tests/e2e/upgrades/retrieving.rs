//! Registries that misbehave, releases that are bad, and signatures.

use std::io::{Read, Write};

use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{StatusCode, header};
use mco_tests::{Reply, Server};
use pgp::composed::{
    KeyType, MessageBuilder, SecretKeyParamsBuilder, SignedPublicKey, SignedSecretKey,
};
use sha2::{Digest, Sha256};

use super::*;

impl Upgrades {
    /// Has the registry serve these bytes under their digest, and returns that.
    fn put(&self, bytes: impl Into<Vec<u8>>) -> String {
        let bytes = bytes.into();
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&bytes)));
        self.registry.serve(&digest, Reply::Whole(bytes.into()));
        digest
    }

    fn image_of(&self, layer: &str, size: usize) -> String {
        let manifest = json!({"schemaVersion": 2, "layers": [{"digest": layer, "size": size}]});
        format!(
            "{}/release@{}",
            self.registry.address(),
            self.put(manifest.to_string())
        )
    }

    /// An image whose layer has one entry. It is a link if `link` is not empty.
    fn image_with(&self, path: &str, link: &str, size: u64) -> String {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
        header.set_entry_type(if link.is_empty() {
            tar::EntryType::Regular
        } else {
            tar::EntryType::Symlink
        });
        header.set_size(size);
        header.set_cksum();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(header.as_bytes()).unwrap();
        std::io::copy(&mut std::io::repeat(0).take(size + 1024), &mut gzip).unwrap();
        let layer = gzip.finish().unwrap();
        self.image_of(&self.put(layer.clone()), layer.len())
    }

    fn cached(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .cache
            .read_dir()
            .unwrap()
            .map(|it| it.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }
}

fn folders(images: &[&String]) -> Vec<String> {
    let mut names: Vec<_> = images
        .iter()
        .map(|image| hex::encode(Sha256::digest(image)))
        .collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_bad_registry_or_release_is_refused_even_with_force_and_the_current_one_goes_on() {
    let cluster = Upgrades::new().await;
    let first = cluster.release("4.2.1", &[]).await;
    let operator = cluster.operator(&first, &["--pull-timeout=2s"]);
    let before = cluster.reaches("4.2.1").await;

    let (stalling, altered, missing) = (
        cluster.put("stalling"),
        cluster.put("original"),
        format!("sha256:{:064}", 0),
    );
    cluster
        .registry
        .serve(&stalling, Reply::Stalling("sta".into()));
    cluster
        .registry
        .serve(&altered, Reply::Whole("tampered".into()));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (at, beside) = (
        cluster.registry.address(),
        cluster.cache.with_file_name("escaped"),
    );
    for (image, words) in [
        (
            format!("{}/release@{missing}", closed.local_addr().unwrap()),
            "Connection refused",
        ),
        (
            format!("{}/release@{missing}", silent.local_addr().unwrap()),
            "it was silent for 2s",
        ),
        (
            cluster.image_of(&stalling, 8),
            "the reply broke off: it was silent for 2s",
        ),
        (
            format!("{at}/release@{missing}"),
            "404 Not Found; check the image's name",
        ),
        (
            format!("{at}/release@{altered}"),
            "the image's manifest: the registry sent content with digest",
        ),
        (
            cluster.image_of(&altered, 8),
            "the registry sent content with digest",
        ),
        (
            format!("{at}/release@{}", cluster.put(vec![b' '; 5 << 20])),
            "larger than 4096 KiB",
        ),
        (
            cluster.image_of(&missing, 3 << 30),
            "over the limit of 2 GiB",
        ),
        (
            cluster.image_with("release-manifests/a.yaml", "", 257 << 20),
            "larger than the limit of 256 MiB",
        ),
        (
            cluster.image_with("../../escaped", "", 0),
            r#"the path "../../escaped" has ".." in it"#,
        ),
        (
            cluster.image_with("release-manifests", beside.to_str().unwrap(), 0),
            "leads out of the release",
        ),
        (
            cluster.image_with("bin/sh", "", 0),
            "it has no release-manifests/release-metadata",
        ),
        ("no image".into(), "is not an image's name"),
    ] {
        cluster.ask(json!({"image": image, "force": true})).await;
        cluster.says("ReleaseAccepted", words).await;
        let after = cluster
            .says("ReleaseAccepted", &format!("image={image:?} failure="))
            .await;
        assert_eq!(
            (&after.desired, &after.history),
            (&before.desired, &before.history)
        );
        assert!(
            after.conditions.denied("ReleaseAccepted").is_some()
                && after.conditions.denied("Failing").is_some()
        );
    }
    assert_eq!(
        (
            cluster.cached(),
            cluster.cache.parent().unwrap().read_dir().unwrap().count()
        ),
        (folders(&[&first]), 1)
    );

    let third = cluster.release("4.2.3", &[]).await;
    cluster
        .ask(json!({"image": third, "version": "4.2.2", "force": true}))
        .await;
    cluster
        .says("ReleaseAccepted", "False VerifyPayloadVersion")
        .await;

    // The cache carries a restart through an outage of the registry.
    cluster
        .registry
        .serve(first.split_once('@').unwrap().1, Reply::Stalling("".into()));
    drop(operator);
    cluster.world.oc("delete configmap/release").await;
    let _operator = cluster.operator(&first, &[]);
    cluster.becomes("release", Some("4.2.1")).await;
}

#[tokio::test]
async fn a_tag_needs_force_and_cannot_change_what_was_accepted() {
    let cluster = Upgrades::new().await;
    let first = cluster.release("4.2.1", &[]).await;
    let operator = cluster.operator(&first, &[]);
    cluster.reaches("4.2.1").await;

    cluster
        .release("4.2.1", &[("0000_20_a_b", config_map("b", "accepted"))])
        .await;
    let tag = format!("{}/release:4.2.1", cluster.registry.address());
    cluster.ask(json!({"image": tag})).await;
    cluster
        .says("ReleaseAccepted", "name the release by its digest")
        .await;
    cluster.ask(json!({"image": tag, "force": true})).await;
    cluster.becomes("b", Some("accepted")).await;
    assert_eq!(
        history(&cluster.reaches("4.2.1").await),
        ["4.2.1 Completed"; 2]
    );
    assert_eq!(cluster.cached(), folders(&[&first, &tag]));

    drop(operator);
    std::fs::remove_dir_all(&cluster.cache).unwrap();
    cluster
        .release("4.2.1", &[("0000_20_a_b", config_map("b", "moved"))])
        .await;
    let _operator = cluster.operator(&first, &[]);
    cluster
        .says("Failing", "it no longer holds the files that were accepted")
        .await;
    assert_eq!(cluster.value("b").await.unwrap(), "accepted");
}

struct Signer(SignedSecretKey);

impl Signer {
    fn new() -> Self {
        let mut key = SecretKeyParamsBuilder::default();
        key.key_type(KeyType::Ed25519)
            .can_sign(true)
            .can_certify(true)
            .primary_user_id("test".into());
        Self(key.build().unwrap().generate(rand::thread_rng()).unwrap())
    }

    fn public(&self) -> String {
        SignedPublicKey::from(self.0.clone())
            .to_armored_string(Default::default())
            .unwrap()
    }

    fn sign(&self, image: &str) -> Vec<u8> {
        let (digest, identity) = (
            json!({"docker-manifest-digest": image.split_once('@').unwrap().1}),
            json!({"docker-reference": image}),
        );
        let claim = json!({"critical": {"type": "atomic container signature", "image": digest, "identity": identity}});
        let mut message = MessageBuilder::from_bytes("", claim.to_string());
        message.sign(
            &self.0.primary_key,
            Default::default(),
            pgp::crypto::hash::HashAlgorithm::Sha256,
        );
        message.to_vec(rand::thread_rng()).unwrap()
    }
}

#[tokio::test]
async fn with_keys_in_the_cluster_or_the_release_every_one_must_have_signed() {
    let (cluster, ours, theirs) = (Upgrades::new().await, Signer::new(), Signer::new());
    let mut keys = annotated(config_map("keys", ""), "verification-config-map");
    keys["data"] = json!({"verifier-public-key-theirs": theirs.public(), "store-a": format!("http://{}/store", cluster.registry.address())});
    let _operator = cluster.operator(&cluster.release("4.2.1", &[]).await, &[]);
    cluster.reaches("4.2.1").await;
    cluster
        .ask(json!({"image": cluster.release("4.2.2", &[("0000_20_a_keys", keys)]).await}))
        .await;
    assert!(!cluster.reaches("4.2.2").await.history[0].verified);

    let metadata = json!({"name": names::VERIFICATION_CONFIG_MAP, "namespace": names::NAMESPACE});
    let data = json!({"verifier-public-key-ours": ours.public()});
    cluster
        .world
        .apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}))
        .await;
    let (signed, unsigned) = (
        cluster.release("4.2.3", &[]).await,
        cluster.release("4.2.4", &[]).await,
    );
    cluster
        .registry
        .serve("signature-1", Reply::Whole(ours.sign(&unsigned).into()));
    cluster
        .registry
        .serve("signature-2", Reply::Whole(theirs.sign(&signed).into()));
    cluster.ask(json!({"image": signed})).await;
    cluster
        .says(
            "ReleaseAccepted",
            "no valid signature by verifier-public-key-ours of ConfigMap release-verification (one is for",
        )
        .await;
    assert!(
        !cluster.cached().contains(&folders(&[&signed])[0]),
        "it was downloaded before it was verified"
    );

    let metadata = json!({"name": "signatures", "namespace": names::NAMESPACE, "labels": {names::label::SIGNATURES: ""}});
    let data = json!({format!("sha256-{}-1", signed.rsplit(':').next().unwrap()): BASE64_STANDARD.encode(ours.sign(&signed))});
    cluster
        .world
        .apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data}))
        .await;
    assert!(cluster.reaches("4.2.3").await.history[0].verified);

    cluster.ask(json!({"image": unsigned})).await;
    cluster
        .says("ReleaseAccepted", "False RetrievePayload")
        .await;
    cluster.ask(json!({"image": unsigned, "force": true})).await;
    let forced = cluster.reaches("4.2.4").await.history.remove(0);
    assert!(
        !forced.verified
            && forced
                .accepted_risks
                .starts_with("The update cannot be verified"),
        "{forced:?}"
    );
}

#[tokio::test]
async fn a_token_is_fetched_with_the_pull_secret_and_does_not_follow_a_redirect() {
    let cluster = Upgrades::new().await;
    let (image, behind) = (
        cluster.release("4.2.1", &[]).await,
        cluster.registry.address(),
    );
    let storage = Server::start(move |request| {
        let status = if request.headers().contains_key(header::AUTHORIZATION) {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::FOUND
        };
        std::future::ready(
            (
                status,
                [(
                    header::LOCATION,
                    format!("http://{behind}{}", request.uri()),
                )],
            )
                .into_response(),
        )
    });
    let storage = storage.await.unwrap();
    let next = storage.address();
    let guard = Server::start(move |request| {
        let header = |name| {
            request
                .headers()
                .get(name)
                .map_or("", |value| value.to_str().unwrap())
        };
        let challenge = format!(
            r#"Bearer realm="http://{}/token",service="guard""#,
            header(header::HOST)
        );
        std::future::ready(
            match (&*request.uri().to_string(), header(header::AUTHORIZATION)) {
                ("/token?service=guard&scope=repository%3Arelease%3Apull", "Basic dTpw") => {
                    r#"{"token": "t"}"#.into_response()
                }
                (path, "Bearer t") => (
                    StatusCode::FOUND,
                    [(header::LOCATION, format!("http://{next}{path}"))],
                )
                    .into_response(),
                _ => (
                    StatusCode::UNAUTHORIZED,
                    [(header::WWW_AUTHENTICATE, challenge)],
                )
                    .into_response(),
            },
        )
    });
    let guard = guard.await.unwrap();
    let _operator = cluster.operator(
        &image.replace(&behind.to_string(), &guard.address().to_string()),
        &[],
    );
    cluster
        .says(
            "ReleaseAccepted",
            "401 Unauthorized; add a login for it to the pull secret",
        )
        .await;
    cluster.add_pull_secret(guard.address()).await;
    cluster.reaches("4.2.1").await;
}
